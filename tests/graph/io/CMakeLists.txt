plait_add_tests(graph_io ZLIB::ZLIB)
target_compile_definitions(graph_io_tests PRIVATE KEPT_MODEL="${CMAKE_CURRENT_SOURCE_DIR}/version1.plait")
