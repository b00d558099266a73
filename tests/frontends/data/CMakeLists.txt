# The libraries with which these tests and the fuzzers write their input.
find_package(JPEG REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp)
add_library(plait_sample_writers INTERFACE)
target_link_libraries(plait_sample_writers INTERFACE
  ZLIB::ZLIB PNG::PNG JPEG::JPEG PkgConfig::webp PkgConfig::data_libraries plait_matio)

plait_add_tests(data plait_sample_writers OpenMP::OpenMP_CXX)
target_include_directories(data_tests SYSTEM PRIVATE ${magick_INCLUDE_DIRS})
