plait_add_part(data fmt::fmt ZLIB::ZLIB PNG::PNG FastFloat::fast_float PkgConfig::data_libraries ${CMAKE_DL_LIBS})

add_subdirectory(arrays/matlab)
add_subdirectory(pictures/module)
add_dependencies(plait_frontends plait-mat-reader plait-pictures)
add_dependencies(plait_frontends_unhidden plait-mat-reader plait-pictures)
target_compile_definitions(plait_data PRIVATE
  PLAIT_MAT_READER="plait-mat-reader-${PROJECT_VERSION}" PLAIT_PICTURE_MODULE="libplait-pictures-${PROJECT_VERSION}.so")
