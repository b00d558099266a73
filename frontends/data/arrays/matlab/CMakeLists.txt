# The program that reads MAT files for the library. It has its own copy of the few helpers that it needs from there.
plait_glob_sources(sources)
add_executable(plait-mat-reader ${sources} ../mat_structure.cc ../stored_array.cc ../../io/file_bytes.cc ../../io/text.cc)
set_target_properties(plait-mat-reader PROPERTIES
  OUTPUT_NAME plait-mat-reader-${PROJECT_VERSION} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_libraries(plait-mat-reader PRIVATE
  plait::core plait_settings ZLIB::ZLIB FastFloat::fast_float PkgConfig::data_libraries plait_matio)
