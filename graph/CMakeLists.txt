plait_add_part(graph TBB::tbb hwy::hwy fmt::fmt ZLIB::ZLIB protobuf::libprotobuf)

# The schema is registered as plait/graph/graph.proto, so that it cannot clash with a user's own graph.proto.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(schema ${generated}/plait/graph/graph.pb)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${schema}.cc ${schema}.h DEPENDS graph.proto
  COMMAND protobuf::protoc --proto_path=${PLAIT_INCLUDE_DIR} --cpp_out=${generated} plait/graph/graph.proto)
target_sources(plait_graph PRIVATE ${schema}.cc)
target_include_directories(plait_graph SYSTEM PRIVATE ${generated})
set_source_files_properties(${schema}.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -w)

# The pool's threads outlive their last job, so a host program's dlclose must not unmap their code.
target_link_options(plait_core PRIVATE LINKER:-z,nodelete)
