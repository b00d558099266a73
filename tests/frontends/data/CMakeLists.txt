find_package(JPEG REQUIRED)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebp)
plait_add_tests(data ZLIB::ZLIB PNG::PNG JPEG::JPEG PkgConfig::data_libraries PkgConfig::webp plait_matio
  OpenMP::OpenMP_CXX)
