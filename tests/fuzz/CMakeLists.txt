# Built only by the "fuzz" preset; see the script `run` beside this file.
if(NOT PLAIT_FUZZ)
  return()
endif()

add_executable(fuzz_seeds seeds.cc ../frontends/data/samples.cc ../frontends/data/pictures/picture_samples.cc)
target_include_directories(fuzz_seeds PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_seeds PRIVATE plait_frontends_unhidden plait_settings plait_sample_writers)

foreach(name IN ITEMS tables arrays models signatures)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE plait_frontends_unhidden plait_settings -fsanitize=fuzzer)
endforeach()
target_sources(fuzz_arrays PRIVATE ${PROJECT_SOURCE_DIR}/frontends/data/arrays/matlab/matio_reader.cc)
target_link_libraries(fuzz_arrays PRIVATE plait_matio)
