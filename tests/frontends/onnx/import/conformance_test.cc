// ONNX's own test cases, for every op that plait claims.

#include <cstring>
#include <set>

#include "plait/frontends/onnx/common/messages.h"
#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

const std::filesystem::path kCases = "/usr/share/libonnx-testdata/data";

/// Parts of the messages with which a case may be refused. docs/onnx.md explains each.
const std::vector<std::string> kStatedLimits{"of opset 6",          "the attribute broadcast of",
                                             "training_mode = 1",   "output 2 of MaxPool",
                                             "output 2 of Dropout", "Cast with to",
                                             "it has the type",     "no elements",
                                             "missing or empty",    "it is not a tensor",
                                             "tf_crop_and_resize"};

template <class Message>
Message parsed(const std::filesystem::path& path) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(contents_of(path))) << path;
  return message;
}

Tensor tensor_in(const std::filesystem::path& path) {
  return onnx_files::TensorReader(path).read(parsed<onnx::TensorProto>(path));
}

/// The cases feed shapes and axes as inputs, where real models have constants. So each input that the import asks for
/// becomes an initializer.
Model import_case(onnx::ModelProto model, const std::filesystem::path& data) {
  try {
    return imported(model);
  } catch (const Error& error) {
    for (int i = 0; i < model.graph().input_size(); ++i) {
      const std::string name = model.graph().input(i).name();
      if (!std::string_view(error.what()).ends_with("depends on the input '" + name + "'")) continue;
      auto& initializer = *model.mutable_graph()->add_initializer();
      initializer = parsed<onnx::TensorProto>(data / text("input_", i, ".pb"));
      initializer.set_name(name);
      return import_case(model, data);
    }
    throw;
  }
}

/// With the tolerance of ONNX's own runner.
testing::AssertionResult conforms(const Tensor& actual, const Tensor& expected) {
  if (actual.dims() != expected.dims() || is_real(actual.dtype()) != is_real(expected.dtype())) {
    return testing::AssertionFailure() << actual << " is not like " << expected;
  }
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double got = actual.at(i);
    const double wanted = expected.at(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (!(std::abs(got - wanted) <= 1e-7 + 1e-3 * std::abs(wanted))) {
      return testing::AssertionFailure() << "element " << i << " is " << got << ", not " << wanted;
    }
  }
  return testing::AssertionSuccess();
}

void run_case(const onnx::ModelProto& message, const std::filesystem::path& data) {
  const Model model = import_case(message, data);
  Feeds feeds;
  for (int i = 0; exists(data / text("input_", i, ".pb")); ++i) {
    const Value input = model.graph().find(message.graph().input(i).name());
    if (input && input.is(input_op())) feeds.emplace_back(input, tensor_in(data / text("input_", i, ".pb")));
  }
  const std::vector<Tensor> outputs = outputs_of(model, feeds);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_TRUE(conforms(outputs[i], tensor_in(data / text("output_", i, ".pb")))) << data << ", output " << i;
  }
}

TEST(OnnxConformance, EveryCaseOfAClaimedOpPassesOrMeetsAStatedLimit) {
  if (!exists(kCases)) GTEST_SKIP() << "Debian's libonnx-testdata is not installed";
  const std::vector<std::string> claimed = importable_onnx_ops();
  const auto is_claimed = [&](const onnx::NodeProto& node) {
    return std::ranges::binary_search(claimed, node.op_type());
  };
  std::set<std::string> untested(claimed.begin(), claimed.end());
  int passed = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kCases)) {
    if (entry.path().filename() != "model.onnx") continue;
    const auto model = parsed<onnx::ModelProto>(entry.path());
    const std::filesystem::path folder = entry.path().parent_path();
    if (!std::ranges::all_of(model.graph().node(), is_claimed)) continue;
    // These expect the very random numbers that NumPy draws.
    if (folder.filename() == "test_training_dropout" || folder.filename() == "test_training_dropout_default") continue;
    try {
      run_case(model, folder / "test_data_set_0");
      ++passed;
      for (const auto& node : model.graph().node()) untested.erase(node.op_type());
    } catch (const Error& error) {
      const auto is_told = [&](const std::string& limit) {
        return std::strstr(error.what(), limit.c_str()) != nullptr;
      };
      EXPECT_TRUE(std::ranges::any_of(kStatedLimits, is_told)) << folder << ": " << error.what();
    }
  }
  EXPECT_EQ(passed, 666);
  EXPECT_EQ(untested, (std::set<std::string>{"Gelu", "Mish"})) << "These are newer than the cases";
}

}  // namespace
}  // namespace plait
