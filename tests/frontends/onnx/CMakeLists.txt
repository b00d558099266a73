plait_add_tests(onnx onnx protobuf::libprotobuf)
