find_package(Boost REQUIRED CONFIG COMPONENTS program_options)
find_package(nlohmann_json REQUIRED)

plait_glob_sources(sources)
add_executable(plait-cli ${sources})
set_target_properties(plait-cli PROPERTIES OUTPUT_NAME plait)
target_compile_definitions(plait-cli PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(plait-cli
  PRIVATE plait::plait plait_settings Boost::program_options nlohmann_json::nlohmann_json fmt::fmt Threads::Threads)
# The program spends its time in the library, so optimizing it further would only slow the build.
target_compile_options(plait-cli PRIVATE -Og)
