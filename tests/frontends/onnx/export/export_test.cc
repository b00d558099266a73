#include <onnx/checker.h>

#include <set>

#include "plait/frontends/data/arrays.h"
#include "plait/frontends/data/read.h"
#include "tests/frontends/onnx/every_op.h"
#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

onnx::ModelProto exported(const Model& model) {
  const TemporaryFolder folder;
  export_onnx(model, folder / "m.onnx");
  onnx::ModelProto message;
  message.ParseFromString(contents_of(folder / "m.onnx"));
  onnx::checker::check_model(message);
  return message;
}

std::string computing_ops(const onnx::ModelProto& model) {
  std::string ops;
  for (const auto& node : model.graph().node()) {
    if (node.op_type() != "Constant") ops += (ops.empty() ? "" : " ") + node.op_type();
  }
  return ops;
}

TEST(OnnxExport, EveryOpComesBackWithTheSameResults) {
  const Model model(network_of_every_op());
  const Model again = imported(exported(model));
  for (const int64_t rows : {1, 7}) {
    const Feeds feeds{{"x", uniform_tensor({rows, 8, 8, 2}, Random(1))}};
    EXPECT_TRUE(agree(outputs_of(again, feeds), outputs_of(model, feeds), 1e-5));
  }
  EXPECT_EQ(again.weights().size(), model.weights().size());
  EXPECT_TRUE(again.graph().find("z"));
}

TEST(OnnxExport, OnlyOpsOfGradientsAndOfTheCompilerAreLeftOut) {
  std::set<std::string> left_out;
  for (const Op* op : registered_ops()) left_out.insert(op->name());
  const Graph graph = network_of_every_op();
  for (const auto& [name, output] : graph.outputs()) {
    for (const Value& value : ancestors({output})) left_out.erase(value.op().name());
  }
  // The compiler fuses a convolution, an activation and a pool into one of these, which no user's graph holds.
  std::erase_if(left_out, [](const std::string& op) { return op.starts_with("conv2d_") && op.ends_with("_pool"); });
  // It does the same with the parts of a batch norm.
  std::erase_if(left_out, [](const std::string& op) { return op == "batch_moments" || op.starts_with("batch_norm_"); });
  EXPECT_EQ(left_out, (std::set<std::string>{"cell_argument", "conv2d_filters", "max_pool_select", "max_unpool",
                                             "mean_unpool", "scatter_add", "update"}));
}

TEST(OnnxExport, ABatchNormGoesOnLearning) {
  for (const Shape& shape : {Shape{batch, 3}, Shape{batch, 5, 3}, Shape{batch, 2, 4, 3}, Shape{batch, 2, 1, 4, 3}}) {
    Graph g;
    g.output("y", batch_norm(g.input("x", shape), "n", {.momentum = 0.25, .epsilon = 0.5}));
    const Model model(g);
    const onnx::ModelProto file = exported(model);
    const std::string ops = computing_ops(file);
    EXPECT_TRUE(ops.starts_with(shape.rank() == 2 ? "BatchNormalization" : "Transpose BatchNormalization Transpose"))
        << ops;
    const Model again = imported(file);
    const Feeds feeds{{"x", uniform_tensor(shape.at(6), Random(1), 1, 4)}};
    const auto step = [&](const Model& trained) {
      Program program(trained, {trained.graph()["y"]}, {.training = true, .updates = trained.graph().updates()});
      const Tensor y = program(feeds)[0];
      program.commit();
      return std::vector{y, outputs_of(trained, feeds)[0]};
    };
    EXPECT_TRUE(agree(step(again), step(model), 1e-6)) << shape;
  }
}

TEST(OnnxExport, ANormOfMapsWritesEachParameterOnce) {
  Graph g;
  const Value maps = conv(g.input("x", {batch, 5, 5, 2}), "c", 4, 3);
  g.output("layer", layer_norm(maps, "l"));
  g.output("rms", rms_norm(maps, "r"));
  const Model model(g);
  const Model again = imported(exported(model));
  const Feeds feeds{{"x", uniform_tensor({3, 5, 5, 2}, Random(1))}};
  EXPECT_EQ(again.graph().parameters().size(), g.parameters().size());
  EXPECT_TRUE(agree(outputs_of(again, feeds), outputs_of(model, feeds), 1e-5));
}

TEST(OnnxExport, AScanComesBackAsAScan) {
  Graph g;
  const Value x = g.input("x", {batch, 5, 4});
  const Value context = mean(x, {1});
  const Cell doubling = [](const std::vector<Value>& states, const std::vector<Value>& /*inputs*/) -> CellResult {
    return {{sin(2 * states[0])}, {states[0]}};
  };
  const Cell outer = [&](const std::vector<Value>& states, const std::vector<Value>& inputs) -> CellResult {
    const Value pairs = softmax(reshape(states[0] + inputs[0] * context, {batch * 2, 2}));
    const Value inner = scan(doubling, {pairs}, {}, {.length = 2}).states[0];
    return {{reshape(inner, {batch, 4})}, {reshape(square(pairs), {batch, 4})}};
  };
  const CellResult backwards = scan(outer, {context}, {x}, {.reverse = true});
  g.output("last", backwards.states[0]);
  g.output("all", backwards.outputs[0]);
  g.output("counted", scan(doubling, {context}, {}, {.length = 3}).outputs[0]);
  g.output("memory", lstm(gru(x, "first", 3), "second", 2, {.reverse = true}));
  g.output("slope", grad(sum(square(g["counted"])), x));
  const Model model(g);
  const Model again = imported(exported(model));
  EXPECT_EQ(count_of(again, "scan"), 5);
  EXPECT_EQ(again.weights().size(), model.weights().size());
  const Feeds feeds{{"x", uniform_tensor({3, 5, 4}, Random(1))}};
  EXPECT_TRUE(agree(outputs_of(again, feeds), outputs_of(model, feeds), 1e-5));
}

TEST(OnnxExport, AnImportedModelKeepsItsLayout) {
  const auto message = exported(imported(onnx_model(R"((float[1, 3, 6, 6] x) => (float[1, 4, 2, 2] y) {
    a = Conv(x, w, b)
    c = Relu(a)
    y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
  })",
                                                    {{"w", {4, 3, 3, 3}}, {"b", {4}}})));
  EXPECT_EQ(computing_ops(message), "Conv Add Relu MaxPool Identity");
  const auto& shape = message.graph().input(0).type().tensor_type().shape();
  EXPECT_EQ(shape.dim(0).dim_param(), "batch");
  EXPECT_EQ(shape.dim(1).dim_value(), 3);
}

TEST(OnnxExport, KeepsMetadataAndConstantsButNoLabels) {
  Graph g;
  const Value x = g.input("Add_1", {batch, 2});
  const Value labels = g.labels("labels");
  const Value logits = x * g.constant(Tensor::of<float>({2}, {3, 4})) + g.parameter("b", {2}, init::normal(1));
  g.loss(softmax_cross_entropy(logits, labels));
  g.output("surprise", label_surprise(logits, labels));
  g.output("logits", logits);
  g.output("again", logits);
  const Model model(g, {.precision = DType::float64});
  model.metadata() = {{"classes", {"größe", "\"\n", "caf\xe9"}}, {"none", {}}};

  const Model again = imported(exported(model));
  EXPECT_EQ(again.metadata(), model.metadata());
  EXPECT_EQ(again.weights(), model.weights());
  EXPECT_EQ(again.graph().inputs().size(), 1);
  EXPECT_EQ(again.graph().outputs().size(), 2);
}

/// What a model answers for a file, which is read as the model's schema says.
Tensor answers_for(const Model& model, const std::filesystem::path& data) {
  return outputs_of(model, {{"x", read_dataset_for(schema_of(model), data).scored().x}})[0];
}

TEST(OnnxExport, AReimportReadsImagesOnTheSameScale) {
  Graph g;
  g.output("y", flatten(g.input("x", {batch, 2, 2, 1})));
  const Model model(g);
  set_schema(model, {.form = Form::images,
                     .example = {2, 2, 1},
                     .scale = {.pixel_max = 4000, .pixel_range = PixelRange{-1, 1}, .largest = 4000}});
  const TemporaryFolder folder;
  write_npy(folder / "x.npy", Tensor::of<int64_t>({1, 2, 2, 1}, {0, 1000, 2000, 4000}));
  const Tensor answers = answers_for(imported(exported(model)), folder / "x.npy");
  EXPECT_EQ(answers, answers_for(model, folder / "x.npy"));
  EXPECT_TRUE(agree(answers, Tensor::of<float>({1, 4}, {-1, -0.5, 0, 1}), 1e-6));
}

TEST(OnnxExport, AReimportReadsATableByNameAndWithItsDigits) {
  Graph g;
  g.output("y", g.input("x", {batch, 2}) - g.constant(Tensor::of<double>({2}, {1700000000, 0})));
  const Model model(g, {.precision = DType::float64});
  set_schema(model, {.form = Form::table,
                     .example = {2},
                     .columns = {"time", "size"},
                     .scale = {.pixel_max = 1},
                     .dtype = DType::float64});
  const TemporaryFolder folder;
  EXPECT_EQ(answers_for(imported(exported(model)), folder.write("t.csv", "size,time\n5,1700000001\n6,1700000003\n")),
            Tensor::of<double>({2, 2}, {1, 5, 3, 6}));
}

TEST(OnnxExport, KeepsTheElementTypesOfInputsAndOutputs) {
  const Model model = imported(
      onnx_model(R"((uint8[N] a, int32[N] b, bool[N] c) => (uint8[N] sum, int32[N] kept, bool[N] same, int32[N] b) {
    sum = Add(a, a)
    negated = Neg(b)
    kept = Where(c, b, negated)
    same = Equal(b, kept)
  })"));
  const TemporaryFolder folder;
  save(model, folder / "m.plait");
  const onnx::ModelProto message = exported(load(folder / "m.plait"));
  std::string types;
  for (const auto* list : {&message.graph().input(), &message.graph().output()}) {
    for (const auto& value : *list)
      types += onnx::TensorProto::DataType_Name(value.type().tensor_type().elem_type()) + " ";
  }
  EXPECT_EQ(types, "UINT8 INT32 BOOL UINT8 INT32 BOOL INT32 ");

  const Feeds feeds{{"a", Tensor::of<uint8_t>({2}, {1, 200})},
                    {"b", Tensor::of<int32_t>({2}, {16777217, 16777219})},
                    {"c", Tensor::of<float>({2}, {1, 0})}};
  const std::vector<Tensor> outputs = outputs_of(imported(message), feeds);
  EXPECT_EQ(outputs, outputs_of(model, feeds));
  EXPECT_EQ(outputs[0], Tensor::of<int64_t>({2}, {2, 144}));
  EXPECT_EQ(outputs[1], Tensor::of<int64_t>({2}, {16777217, -16777219}));
}

TEST(OnnxExport, AFloat64ModelKeepsTheDigitsOfLargeOffsets) {
  Graph g;
  g.output("y", (g.input("x", {batch}) - 1700000000.25) * 2 + 5e12);
  const onnx::ModelProto message = exported(Model(g, {.precision = DType::float64}));
  EXPECT_EQ(message.graph().input(0).type().tensor_type().elem_type(), onnx::TensorProto::DOUBLE);
  EXPECT_EQ(outputs_of(imported(message), {{"x", Tensor::of<double>({1}, {1700000001})}})[0].item(), 5e12 + 1.5);
}

TEST(OnnxExport, AFloat64ModelUsesFloat32OnlyWhereOnnxRuntimeMust) {
  Graph g;
  g.output("y", erf(exp(g.input("x", {batch}))));
  EXPECT_EQ(computing_ops(exported(Model(g, {.precision = DType::float64}))), "Exp Cast Erf Cast");
}

TEST(OnnxExport, IntegersAvoidOnnxRuntimesMinAndMax) {
  const onnx::ModelProto message = exported(imported(onnx_model("(int64[N] x) => (int64[N] y) { y = Sign(x) }")));
  EXPECT_EQ(computing_ops(message), "Greater Where Less Where");
  EXPECT_EQ(outputs_of(imported(message), {{"x", Tensor::of<int64_t>({3}, {3548092435, 0, -7})}})[0],
            Tensor::of<int64_t>({3}, {1, 0, -1}));
}

TEST(OnnxExport, ToIntegerKeepsItsMeaningForNanAndHugeNumbers) {
  Graph g;
  g.output("y", to_integer(g.input("x", {batch})));
  const Model model(g);
  const Feeds feeds{{"x", Tensor::of<float>({3}, {std::nanf(""), 1e30F, -2.5})}};
  EXPECT_EQ(outputs_of(imported(exported(model)), feeds), outputs_of(model, feeds));
}

TEST(OnnxExport, KeepsAnInputThatOnlyGivesTheBatchSize) {
  const Model model = imported(exported(imported(onnx_model("(float[N, 3] x) => (int64[2] y) { y = Shape(x) }"))));
  EXPECT_EQ(outputs_of(model, {{"x", Tensor({5, 3})}})[0], Tensor::of<int64_t>({2}, {5, 3}));
}

TEST(OnnxExport, SaysWhatItCannotWrite) {
  Graph g;
  const Value x = g.input("x", {batch, 4, 4, 1});
  EXPECT_REFUSED(exported(Model(g)), "mark one with Graph::output");
  g.output("slope", grad(sum(max_pool(x, 2) * mean_pool(x, 2)), x));
  EXPECT_REFUSED(exported(Model(g)), "cannot be written as ONNX: max_unpool, mean_unpool");
}

}  // namespace
}  // namespace plait
