// Damaged and odd files, and side files.

#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

TEST(OnnxSource, RefusesAFileThatIsCutOffAnywhere) {
  const TemporaryFolder folder;
  const std::string bytes =
      onnx_model("(float[N, 3] x) => (float[N, 2] y) { y = MatMul(x, w) }", {{"w", {3, 2}}}).SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_REFUSED(import_onnx(folder.write("m.onnx", bytes.substr(0, size))), "cut off");
  }
}

TEST(OnnxSource, StopsParsingAFloodOfEmptyMessages) {
  // The graph's field holds 2²¹ nodes, initializers or inputs of two bytes each.
  for (const char tag : {'\x0a', '\x2a'}) {
    std::string bytes("\x3a\x80\x80\x80\x02");
    for (int i = 0; i < 1 << 21; ++i) bytes.append({tag, '\0'});
    EXPECT_REFUSED(import_onnx(TemporaryFolder().write("m.onnx", bytes)), "would exhaust the memory");
  }
}

TEST(OnnxSource, NamesFormatsThatAreMistakenForOnnx) {
  const TemporaryFolder folder;
  EXPECT_REFUSED(import_onnx(folder.write("m.onnx", "version https://git-lfs.github.com/spec/v1\n")), "git lfs pull");
  EXPECT_REFUSED(import_onnx(folder.write("m.onnx", "PK\3\4archive/data.pkl")), "torch.onnx.export");
  EXPECT_REFUSED(import_onnx(folder.write("m.onnx", std::string("\x14\0\0\0ORTM", 8))), ".ort format");
}

TEST(OnnxSource, RefusesDamagedMetadata) {
  for (const std::string& value :
       {text("["), text("\"a\""), text("[1]"), std::string(100000, '[') + std::string(100000, ']')}) {
    onnx::ModelProto model = onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }");
    auto& property = *model.add_metadata_props();
    property.set_key("plait.classes");
    property.set_value(value);
    EXPECT_REFUSED(imported(model), "'plait.classes' is not a JSON list of strings");
  }
}

TEST(OnnxSource, KeepsItsMessageShortHoweverManyNodesFail) {
  onnx::ModelProto model = onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }");
  for (int i = 0; i < 1000; ++i) {
    onnx::NodeProto& node = *model.mutable_graph()->add_node();
    node.set_op_type(text(i, std::string(2000, 'x')));
    node.add_output(text("z", i));
    model.mutable_graph()->add_output()->set_name(node.output(0));
  }
  try {
    imported(model);
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_LT(std::string_view(error.what()).size(), 150'000);
  }
}

TEST(OnnxSource, RefusesSizesThatWouldTakeHoursToCompute) {
  EXPECT_REFUSED(imported(onnx_model(R"((float[2] x) => (float[2] y)
      <int64[4] large = {1, 1, 2000, 2000}, int64[4] window = {1, 1, 1000, 1000}> {
    image = ConstantOfShape(large)
    filter = ConstantOfShape(window)
    maps = Conv(image, filter)
    total = ReduceSum(maps)
    size = Cast <to = 7> (total)
    y = Reshape(x, size)
  })")),
                 "must be worked out at import");
}

TEST(OnnxSource, AHugeValueFailsBeforeItIsAllocated) {
  const auto model = onnx_model(R"((float[1] x) => (float y) <int64[2] sizes = {9000000, 9000000}> {
    huge = Expand(x, sizes)
    y = ReduceMax(huge)
  })");
  EXPECT_REFUSED(outputs_of(imported(model), {{"x", Tensor({1})}}), "this machine has");
}

class OnnxSideFile : public testing::Test {
 protected:
  OnnxSideFile() {
    create_directory(folder_ / "model");
    folder_.write("model/w.data", "skip" + inline_.graph().initializer(0).raw_data());
    folder_.write("outside.data", contents_of(folder_ / "model/w.data"));
  }

  Model import_from(const std::string& location, const std::string& offset = "4") const {
    onnx::ModelProto model = inline_;
    onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
    weights.clear_raw_data();
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", location), std::pair("offset", offset)}) {
      auto& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return import_onnx(folder_.write("model/m.onnx", model.SerializeAsString()));
  }

  TemporaryFolder folder_;
  onnx::ModelProto inline_ = onnx_model("(float[N, 3] x) => (float[N, 2] y) { y = MatMul(x, w) }", {{"w", {3, 2}}});
};

TEST_F(OnnxSideFile, GivesTheSameWeights) {
  EXPECT_EQ(import_from("w.data").weights(), imported(inline_).weights());
  EXPECT_EQ(import_from("./w.data").weights(), imported(inline_).weights());
}

TEST_F(OnnxSideFile, MustLieBesideItsModel) {
  create_symlink(folder_ / "outside.data", folder_ / "model/link.data");
  EXPECT_REFUSED(import_from("../outside.data"), "must lie beside its model");
  EXPECT_REFUSED(import_from(folder_ / "outside.data"), "must lie beside its model");
  EXPECT_REFUSED(import_from("link.data"), "must lie beside its model");
}

TEST_F(OnnxSideFile, MustHoldWhatIsPromised) {
  EXPECT_REFUSED(import_from("absent.data"),
                 "the tensor 'w': absent.data: this side file holds the weights and is missing");
  EXPECT_REFUSED(import_from("w.data", "5"), "cut off");
  EXPECT_REFUSED(import_from("w.data", "-4"), "not a byte count");
}

}  // namespace
}  // namespace plait
