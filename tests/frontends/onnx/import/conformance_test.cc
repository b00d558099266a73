// ONNX's own test cases, for every op that plait claims: as they are, and damaged.

#include <cmath>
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
                                             "output 2 of Dropout", "the type STRING",
                                             "the type BFLOAT16",   "it has the type",
                                             "no elements",         "missing or empty",
                                             "it is not a tensor",  "tf_crop_and_resize",
                                             "Scan of opset 8",     "depends on the input 'res_y.argument1'"};

/// Some cases expect the very random numbers that NumPy draws. In two more, ONNX aligns the corners of a size that is
/// not rounded, where ONNX Runtime, PyTorch and plait round it first.
const std::set<std::string> kOtherResults{"test_bernoulli",
                                          "test_bernoulli_double",
                                          "test_bernoulli_double_expanded",
                                          "test_bernoulli_expanded",
                                          "test_bernoulli_seed",
                                          "test_bernoulli_seed_expanded",
                                          "test_training_dropout",
                                          "test_training_dropout_default",
                                          "test_resize_downsample_scales_linear_align_corners",
                                          "test_resize_downsample_scales_cubic_align_corners"};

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

/// Compares with the tolerance of ONNX's own runner.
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
    if (kOtherResults.contains(folder.filename())) continue;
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
  EXPECT_EQ(passed, 717);
  EXPECT_EQ(untested, (std::set<std::string>{"Attention", "Bernoulli", "Gelu", "Mish", "Multinomial", "RandomNormal",
                                             "RandomNormalLike", "RandomUniform", "RandomUniformLike"}))
      << "These are random, or newer than the cases";
}

/// Copies of a model of one node, each with one attribute, operand or input damaged.
std::vector<onnx::ModelProto> damaged_copies(const onnx::ModelProto& model) {
  std::vector<onnx::ModelProto> copies;
  const auto copy = [&]() -> onnx::GraphProto& { return *copies.emplace_back(model).mutable_graph(); };
  const onnx::NodeProto& node = model.graph().node(0);
  for (const int64_t extreme : {INT64_MIN, int64_t{-1}, int64_t{0}, int64_t{1} << 40, INT64_MAX}) {
    for (int i = 0; i < node.attribute_size(); ++i) {
      onnx::AttributeProto& attribute = *copy().mutable_node(0)->mutable_attribute(i);
      attribute.set_i(extreme);
      attribute.set_f(extreme == -1 ? std::nanf("") : static_cast<float>(extreme));
      if (attribute.ints_size() > 0) attribute.set_ints(attribute.ints_size() - 1, extreme);
    }
    for (int i = 0; i < model.graph().initializer_size(); ++i) {
      std::string& bytes = *copy().mutable_initializer(i)->mutable_raw_data();
      std::memcpy(bytes.data(), &extreme, std::min(bytes.size(), sizeof extreme));
    }
  }
  for (int i = 0; i < node.attribute_size(); ++i) copy().mutable_node(0)->mutable_attribute()->DeleteSubrange(i, 1);
  for (int i = 0; i < node.input_size(); ++i) {
    copy().mutable_node(0)->set_input(i, "");
    copy().mutable_node(0)->mutable_input()->SwapElements(i, (i + 1) % node.input_size());
  }
  copy().mutable_node(0)->clear_input();
  if (model.graph().input().empty()) return copies;
  const auto first_input = [&] { return copy().mutable_input(0)->mutable_type()->mutable_tensor_type(); };
  first_input()->set_elem_type(onnx::TensorProto::INT32);
  first_input()->mutable_shape()->clear_dim();
  for (const int64_t size : {0, 1}) first_input()->mutable_shape()->add_dim()->set_dim_value(size);
  if (!model.graph().input(0).type().tensor_type().shape().dim().empty()) {
    first_input()->mutable_shape()->mutable_dim()->RemoveLast();
    first_input()->mutable_shape()->mutable_dim(0)->set_dim_param("N");
  }
  return copies;
}

/// One case of a single node for each claimed op and set of attributes, with all inputs but the first as initializers.
std::map<std::string, onnx::ModelProto> single_node_cases() {
  const std::vector<std::string> claimed = importable_onnx_ops();
  std::map<std::string, onnx::ModelProto> cases;
  const std::filesystem::directory_iterator folders(kCases / "node");
  for (const std::filesystem::path& folder : std::set<std::filesystem::path>(begin(folders), end(folders))) {
    auto model = parsed<onnx::ModelProto>(folder / "model.onnx");
    onnx::GraphProto& graph = *model.mutable_graph();
    if (graph.node_size() != 1 || !std::ranges::binary_search(claimed, graph.node(0).op_type())) continue;
    for (int i = 1; i < graph.input_size(); ++i) {
      *graph.add_initializer() = parsed<onnx::TensorProto>(folder / "test_data_set_0" / text("input_", i, ".pb"));
      graph.mutable_initializer(i - 1)->set_name(graph.input(i).name());
    }
    std::string kind = text(graph.node(0).op_type(), graph.input_size());
    for (const auto& attribute : graph.node(0).attribute()) kind += " " + attribute.name();
    cases.emplace(kind, model);
  }
  return cases;
}

TEST(OnnxConformance, ADamagedNodeRunsOrIsRefused) {
  if (!exists(kCases)) GTEST_SKIP() << "Debian's libonnx-testdata is not installed";
  int ran = 0;
  int refused = 0;
  for (const auto& [kind, sound] : single_node_cases()) {
    for (const onnx::ModelProto& message : damaged_copies(sound)) {
      try {
        const Model model = imported(message);
        Feeds feeds;
        for (const Value& input : model.graph().inputs()) {
          feeds.emplace_back(input, Tensor(input.shape().at(2), input.type().dtype(model.precision())));
        }
        outputs_of(model, feeds);
        ++ran;
      } catch (const Error&) {
        ++refused;
      } catch (const std::exception& error) {
        ADD_FAILURE() << kind << " throws " << error.what();
      }
    }
  }
  EXPECT_GT(ran, 1000);
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace plait
