plait_glob_sources(sources)
add_library(plait-pictures MODULE ${sources} ../tags.cc)
set_target_properties(plait-pictures PROPERTIES OUTPUT_NAME plait-pictures-${PROJECT_VERSION} CXX_VISIBILITY_PRESET hidden)
target_link_libraries(plait-pictures PRIVATE plait_settings PkgConfig::magick OpenMP::OpenMP_CXX)
