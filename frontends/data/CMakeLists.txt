plait_add_part(data fmt::fmt ZLIB::ZLIB PNG::PNG JPEG::JPEG FastFloat::fast_float PkgConfig::data_libraries)
