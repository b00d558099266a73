plait_add_tests(data ZLIB::ZLIB PNG::PNG JPEG::JPEG PkgConfig::data_libraries)
