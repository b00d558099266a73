plait_add_tests(graph_files ZLIB::ZLIB)
target_compile_definitions(graph_files_tests PRIVATE KEPT_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/version1.plait")
