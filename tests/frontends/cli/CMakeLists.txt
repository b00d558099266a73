find_package(nlohmann_json REQUIRED)
plait_add_tests(cli nlohmann_json::nlohmann_json)
add_dependencies(cli_tests plait-cli)
target_compile_definitions(cli_tests PRIVATE
  PLAIT_PROGRAM_DIR="$<TARGET_FILE_DIR:plait-cli>" PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
