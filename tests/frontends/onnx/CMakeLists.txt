plait_add_tests(onnx ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
target_compile_definitions(onnx_tests PRIVATE ONNX_MANUAL="${PROJECT_SOURCE_DIR}/docs/onnx.md")
