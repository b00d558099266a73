# Built only by the "fuzz" preset; see the script `run` beside this file.
if(NOT PLAIT_FUZZ)
  return()
endif()

add_executable(fuzz_seeds seeds.cc ../frontends/data/samples.cc)
target_include_directories(fuzz_seeds PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_seeds PRIVATE plait::plait plait_settings ZLIB::ZLIB PNG::PNG JPEG::JPEG PkgConfig::data_libraries plait_matio)

foreach(name IN ITEMS tables arrays models signatures)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE plait::plait plait_settings -fsanitize=fuzzer)
endforeach()
