# Only the message classes: libonnx itself would register every operator's schema when plait starts.
plait_add_part(onnx ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
