#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

/// The ops that compute, in order.
std::string ops_of(const Model& model) {
  std::string ops;
  for (int id = 0; id < model.graph().size(); ++id) {
    if (const Value value = model.graph().at(id); !is_leaf(value)) ops += (ops.empty() ? "" : " ") + value.op().name();
  }
  return ops;
}

std::string parameters_of(const Model& model) {
  std::string list;
  for (const Value& parameter : model.parameters()) list += text(list.empty() ? "" : " ", parameter);
  return list;
}

Shape input_shape(const std::string& graph, const std::map<std::string, Dims>& weights = {}) {
  return imported(onnx_model(graph, weights)).graph()["x"].shape();
}

TEST(OnnxImport, LayoutChangesCancelOut) {
  const Model model =
      imported(onnx_model(R"((float[N, 1, 12, 12] x) => (float[N, 5] y) {
    a = Conv(x, w1, b1)
    b = Relu(a)
    c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
    d = Conv(c, w2)
    e = Flatten(d)
    f = Tanh(e)
    y = Gemm <transB = 1> (f, w3, b3)
  })",
                          {{"w1", {3, 1, 3, 3}}, {"b1", {3}}, {"w2", {4, 3, 2, 2}}, {"w3", {5, 64}}, {"b3", {5}}}));
  EXPECT_EQ(ops_of(model), "reshape conv2d add relu max_pool conv2d tanh reshape matmul add");
  EXPECT_EQ(parameters_of(model), "w1 [3, 3, 1, 3] b1 [3] w2 [2, 2, 3, 4] w3 [64, 5] b3 [5]");
  EXPECT_EQ(model.graph()["x"].shape(), (Shape{batch, 1, 12, 12}));
}

TEST(OnnxImport, AFlattenedImageMeetsTheRightWeights) {
  const std::map<std::string, Dims> weights{{"w", {3, 2, 2, 2}}, {"v", {18, 4}}};
  const Model model = imported(onnx_model(R"((float[N, 2, 3, 4] x) => (float[N, 18] flat, float[N, 4] y) {
    maps = Conv(x, w)
    flat = Flatten(maps)
    y = MatMul(flat, v)
  })",
                                          weights));
  const Model dense = imported(onnx_model("(float[N, 18] x) => (float[N, 4] y) { y = MatMul(x, v) }", weights));
  const auto outputs = outputs_of(model, {{"x", uniform_tensor({3, 2, 3, 4}, Random(1))}});
  EXPECT_TRUE(agree(outputs[1], outputs_of(dense, {{"x", outputs[0]}})[0], 1e-5));
}

TEST(OnnxImport, AResidualBlockTransposesOnlyItsInput) {
  const Model model =
      imported(onnx_model(R"((float[N, 2, 5, 5] x) => (float[N, 4] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, w)
    b = BatchNormalization(a, gain, shift, mean, variance)
    c = Add(x, b)
    d = Concat <axis = 1> (c, a)
    e = GlobalAveragePool(d)
    y = Flatten(e)
  })",
                          {{"w", {2, 2, 3, 3}}, {"gain", {2}}, {"shift", {2}}, {"mean", {2}}, {"variance", {2}}}));
  const std::string ops = ops_of(model);
  EXPECT_EQ(ops.find("transpose", ops.find("concat")), std::string::npos) << ops;
  EXPECT_EQ(model.parameters().size(), 3) << "The statistics are not trained";
}

TEST(OnnxImport, PatchesBecomeASequenceWithoutATransposition) {
  const Model model = imported(onnx_model(R"((float[N, 1, 4, 6] x) => (float[N, 6, 5] y) {
    a = Conv <strides = [2, 2]> (x, w)
    sizes = Constant <value = int64[3] {0, 5, 6}> ()
    b = Reshape(a, sizes)
    c = Transpose <perm = [0, 2, 1]> (b)
    y = LayerNormalization(c, gain, shift)
  })",
                                          {{"w", {5, 1, 2, 2}}, {"gain", {5}}, {"shift", {5}}}));
  EXPECT_EQ(ops_of(model), "reshape conv2d reshape layer_norm");
}

TEST(OnnxImport, HeadsThatJoinTheBatchAfterTimeStillRunInTiles) {
  const Model model = imported(onnx_model(R"((float[N, 3, 8] x) => (float[N, 3, 5] y) {
    a = Transpose <perm = [1, 0, 2]> (x)
    by_head = Constant <value = int64[3] {3, -1, 4}> ()
    b = Reshape(a, by_head)
    c = LayerNormalization(b, gain, shift)
    rows = Constant <value = int64[2] {-1, 8}> ()
    d = Reshape(c, rows)
    e = Gemm(d, w, bias)
    by_time = Constant <value = int64[3] {3, -1, 5}> ()
    f = Reshape(e, by_time)
    y = Transpose <perm = [1, 0, 2]> (f)
  })",
                                          {{"gain", {4}}, {"shift", {4}}, {"w", {8, 5}}, {"bias", {5}}}));
  const Graph g = model.graph();
  for (const Value& node : ancestors({g["y"]})) EXPECT_NE(batch_rule_of(node), BatchRule::whole) << node;
  const Value heads = layer_norm(reshape(g["x"], {batch, 6, 4}), g["gain"], g["shift"]);
  const Value expected = matmul(reshape(heads, {batch, 3, 8}), g["w"]) + g["bias"];
  const std::vector<Tensor> both = model.eval({g["y"], expected}, {{"x", uniform_tensor({2, 3, 8}, Random(1))}});
  EXPECT_TRUE(agree(both[0], both[1], 1e-6));
}

TEST(OnnxImport, ChannelsLastModelsNeedNoTransposition) {
  const Model model = imported(onnx_model(R"((float[N, 5, 5, 2] x) => (float[N, 3, 3, 4] y) {
    a = Transpose <perm = [0, 3, 1, 2]> (x)
    b = Conv(a, w)
    c = Add(b, bias)
    y = Transpose <perm = [0, 2, 3, 1]> (c)
  })",
                                          {{"w", {4, 2, 3, 3}}, {"bias", {4, 1, 1}}}));
  EXPECT_EQ(ops_of(model), "conv2d add");
}

TEST(OnnxImport, ShapeChainsAreFolded) {
  const Model model = imported(onnx_model(R"((float[N, 2, 3] x) => (float[M, 3] y)
      <int64 zero = {0}, int64[1] axes = {0}, int64 two = {2}, int64[1] rest = {-1}> {
    shape = Shape(x)
    rows = Gather(shape, zero)
    twice = Mul(rows, two)
    first = Unsqueeze(twice, axes)
    target = Concat <axis = 0> (first, rest)
    y = Reshape(x, target)
  })"));
  EXPECT_EQ(ops_of(model), "reshape");
  EXPECT_EQ(model.graph()["y"].shape(), (Shape{batch * 2, 3}));
}

TEST(OnnxImport, AFixedBatchBecomesDynamicWhereRowsStayApart) {
  EXPECT_EQ(input_shape("(float[1, 2, 3] x) => (float[1, 6] y) <int64[2] s = {1, 6}> { y = Reshape(x, s) }")[0], batch);
  EXPECT_EQ(input_shape("(float[8, 2, 3] x) => (float[8, 6] y) <int64[2] s = {8, -1}> { y = Reshape(x, s) }")[0],
            batch);
  EXPECT_EQ(input_shape("(float[1, 3] x) => (float[1, 3] y) { m = ReduceMean(x) y = Sub(x, m) }")[0], Dim(1));
  EXPECT_EQ(input_shape("(float[1, 3] x) => (float[1, 3] y) { y = Softmax <axis = 0> (x) }")[0], Dim(1));
  EXPECT_EQ(input_shape("(float[4] x) => (float[2] y) { y = MatMul(x, w) }", {{"w", {4, 2}}})[0], Dim(4));
}

TEST(OnnxImport, TrainsWeightsButNotSettings) {
  const Model model =
      imported(onnx_model(R"((float[N, 3] x) => (float[N, 3] y) {
    a = Sub(x, mean)
    b = Div(a, deviation)
    c = Mul(b, half)
    copy = Identity(gain)
    d = Mul(c, gain)
    e = Mul(d, copy)
    f = Sub(e, tied)
    y = Add(f, tied)
  })",
                          {{"mean", {3}}, {"deviation", {3}}, {"half", {}}, {"gain", {3}}, {"tied", {3}}}));
  EXPECT_EQ(parameters_of(model), "gain [3] copy [3] tied [3]");
}

TEST(OnnxImport, TiedWeightsStayTied) {
  const Model model = imported(onnx_model(
      "(float[N, 3] x) => (float[N, 3] y) { codes = Gemm <transB = 1> (x, w) y = MatMul(codes, w) }", {{"w", {2, 3}}}));
  EXPECT_EQ(parameters_of(model), "w [2, 3]");
  EXPECT_EQ(model.graph()["codes"].shape(), (Shape{batch, 2}));
}

TEST(OnnxImport, ActivationsNewerThanTheCases) {
  const Model model = imported(onnx_model(R"((float[N] x) => (float[N] a, float[N] b, float[N] c) {
    a = Gelu(x)
    b = Gelu <approximate = "tanh"> (x)
    c = Mish(x)
  })",
                                          {}, 20));
  const auto outputs = outputs_of(model, {{"x", Tensor::of<float>({2}, {-1, 2})}});
  EXPECT_TRUE(agree(outputs,
                    {Tensor::of<float>({2}, {-0.1586553, 1.9544997}), Tensor::of<float>({2}, {-0.1588080, 1.9545977}),
                     Tensor::of<float>({2}, {-0.3034015, 1.9439590})},
                    1e-6));
}

TEST(OnnxImport, EmptyTensorsMayTakePartInShapes) {
  const Model model = imported(onnx_model(R"((float[N, 2, 3] x) => (float[N, 6] y) <int64[2] rest = {0, -1}> {
    nothing = Shape <end = 0> (x)
    target = Concat <axis = 0> (nothing, rest)
    y = Reshape(x, target)
  })"));
  EXPECT_EQ(model.graph()["y"].shape(), (Shape{batch, 6}));
}

TEST(OnnxImport, APoolThatRoundsUpMayOverhang) {
  const Model model = imported(onnx_model(R"((float[N, 1, 2] x) => (float[N, 1, 1] y) {
    y = AveragePool <kernel_shape = [3], strides = [2], ceil_mode = 1, count_include_pad = 1> (x)
  })"));
  EXPECT_FLOAT_EQ(outputs_of(model, {{"x", Tensor::of<float>({1, 1, 2}, {1, 4})}})[0].item(), 2.5);
}

TEST(OnnxImport, TheManualListsEveryOp) {
  const std::string manual = contents_of(ONNX_MANUAL);
  const std::vector<std::string> ops = importable_onnx_ops();
  for (const std::string& op : ops) {
    EXPECT_TRUE(manual.find(" " + op + ",") != std::string::npos || manual.find(" " + op + " |") != std::string::npos)
        << op;
  }
  EXPECT_NE(manual.find(text("following ", ops.size(), " operators")), std::string::npos) << ops.size();
}

TEST(OnnxImport, ListsAllThatIsNotSupportedInOneMessage) {
  const auto model = onnx_model(R"((float[N, 1, 4, 4] x, float[N, T] z) => (float[N] a, float[N] b, int64[N] where) {
    p = Det(z)
    q = Det(p)
    r = com.example.Magic(q)
    s = Relu <sharpness = 2> (r)
    a = Pad <mode = "mirror"> (s)
    b = MatMul(x, w)
    pooled, where = MaxPool <kernel_shape = [2, 2]> (x)
  })",
                                {{"w", {3, 3}}});
  EXPECT_REFUSED(imported(model),
                 "m.onnx: the input 'z': its sizes after the first are open, and no data is at hand to fix them "
                 "(export with fixed sizes, or set them with "
                 "python -m onnxruntime.tools.make_dynamic_shape_fixed); the op Det is not supported; "
                 "the op com.example.Magic is not supported; the attribute sharpness of Relu is not supported; "
                 "Pad with mode = mirror is not supported; MatMul 'b': it cannot multiply [batch, 1, 4, 4] by [3, 3]; "
                 "output 2 of MaxPool is not supported");
}

TEST(OnnxImport, ReadsOnlyWhatTheOutputsNeed) {
  const auto message = onnx_model(R"((float[N, 2] x, string[N] words) => (float[N, 2] y, float[N] odd) {
    inner = Neg(x)
    y = Relu(inner)
    unread = com.example.Magic(y)
    odd = Det(words)
  })");
  EXPECT_REFUSED(imported(message), "it has the type STRING; the op Det is not supported");
  const Model model = imported(message, {.outputs = {"y", "inner"}});
  EXPECT_EQ(outputs_of(model, {{"x", Tensor::of<float>({1, 2}, {1, -2})}}),
            (std::vector{Tensor::of<float>({1, 2}, {0, 2}), Tensor::of<float>({1, 2}, {-1, 2})}));
  EXPECT_REFUSED(imported(message, {.outputs = {"z"}}), "it has no value 'z'");
}

TEST(OnnxImport, OpenSizesAreTakenFromTheData) {
  const OnnxOptions options{.sizes = [](const std::string& /*input*/, const Dims& /*declared*/) {
    return Dims{7, 5, 3};
  }};
  const auto shape_of = [&](const std::string& graph) {
    return imported(onnx_model(graph, {{"w", {1, 2, 3}}, {"r", {1, 2, 2}}}), options).graph()["x"].shape();
  };
  EXPECT_EQ(shape_of("(float[N, T, 4] x) => (float[N] y) { y = Relu(x) }"), (Shape{batch, 5, 4}));
  // The first axis is time here, which cannot stay open.
  EXPECT_EQ(shape_of("(float[T, N, 3] x) => (float[N] y) { y = RNN(x, w, r) }"), (Shape{7, 5, 3}));
  EXPECT_REFUSED(shape_of("(float[N, T] x) => (float[N] y) { y = Relu(x) }"), "has 2 axes, and its data has 3");
}

TEST(OnnxImport, BatchNormalizationKeepsLearningItsStatistics) {
  // Both statistics are one initializer, as an exporter may write equal ones.
  const Model model = imported(onnx_model(R"((float[N, 2, 2] x) => (float[N, 2, 2] y)
      <float[2] gain = {1, 1}, float[2] shift = {0, 0}, float[2] both = {4, 4}> {
    y = BatchNormalization <momentum = 0.75, epsilon = 0.0> (x, gain, shift, both, both)
  })"));
  const Feeds feeds{{"x", Tensor::of<float>({2, 2, 2}, {0, 2, 8, 8, 4, 6, 12, 12})}};
  EXPECT_TRUE(agree(outputs_of(model, feeds)[0], Tensor::of<float>({2, 2, 2}, {-2, -1, 2, 2, 0, 1, 4, 4}), 1e-6));
  model.graph().loss(mean(square(model.graph()["y"])));
  minimize(model, feeds, Sgd{.epochs = 1, .batch = 2});
  // The batch has the means 3 and 10, and the unbiased variances 20/3 and 16/3.
  EXPECT_TRUE(agree(model["y.running_mean"], Tensor::of<float>({2}, {3.75, 5.5}), 1e-6));
  EXPECT_TRUE(agree(model["y.running_variance"], Tensor::of<float>({2}, {3 + 5 / 3.0F, 3 + 4 / 3.0F}), 1e-6));
}

TEST(OnnxImport, TrainsNeitherAMaskNorAFactorThatPyTorchHasMade) {
  const Model model =
      imported(onnx_model(R"((float[N, 2] x) => (float[N, 2] y) <float[2] mask = {0, -3.4e38}, float[1] val_3 = {2}> {
    scaled = Mul(x, val_3)
    y = Add(scaled, mask)
  })"));
  EXPECT_EQ(parameters_of(model), "");
}

TEST(OnnxImport, RefusesBadGraphs) {
  const auto import_nodes = [](const std::string& rest, int opset = 17) {
    imported(onnx_model("(float[N, 1, 4, 4] x) => (float[N] y) " + rest, {}, opset));
  };
  EXPECT_REFUSED(import_nodes("{ y = Relu(x) }", 99), "it has opset 99, and plait reads up to 25; export");
  EXPECT_REFUSED(import_nodes("{ a = Relu(y) y = Relu(a) }"), "a cycle");
  EXPECT_REFUSED(import_nodes("{ y = Relu(x) y = Relu(x) }"), "two values have the name 'y'");
  EXPECT_REFUSED(import_nodes("{ y = Add(x) }"), "its input 2 is missing");
  EXPECT_REFUSED(import_nodes("{ y = Reshape(x, x) }"), "depends on the input 'x'");
  EXPECT_REFUSED(import_nodes("{ y = MaxPool <kernel_shape = [2, 2], strides = [0, 1]> (x) }"), "strides must be 1 to");
  EXPECT_REFUSED(import_nodes("{ y = MaxPool <kernel_shape = [5, 5]> (x) }"), "is larger than");
  EXPECT_REFUSED(import_nodes("<int64[4] r = {1, 1, 1, 9000000000}> { y = Tile(x, r) }"), "exceed 16777216 elements");
  EXPECT_REFUSED(import_nodes("<float[9000000000] w = {1}> { y = Add(x, w) }"),
                 "does not hold the 9000000000 elements");
}

TEST(OnnxImport, SaysWhenOnlyTheDynamicBatchIsInTheWay) {
  EXPECT_REFUSED(imported(onnx_model("(float[N, 3] x) => (float[N, 3] y) { y = ReduceProd <axes = [0]> (x) }")),
                 "It works with a first axis of fixed size");
}

TEST(OnnxImport, ReadsOpsetsUpTo25) {
  for (int opset = 21; opset <= 25; ++opset) {
    const Model model = imported(onnx_model(R"((float[N] x) => (int64[N] y) {
      a = Relu(x)
      y = Cast <to = 7, saturate = 1, round_mode = "up"> (a)
    })",
                                            {}, opset));
    EXPECT_EQ(outputs_of(model, {{"x", Tensor::of<float>({2}, {-1, 2.5})}})[0], Tensor::of<int64_t>({2}, {0, 2}));
  }
}

TEST(OnnxImport, DoesNotTrainTheOnesAndZerosOfAGroupNorm) {
  // The exporter shares equal initializers, so the ones are also the first values of the real scale.
  const Model model = imported(onnx_model(R"((float[N, 2, 2] x) => (float[N, 2, 2] y)
      <int64[3] groups = {0, 2, -1}, float[2] ones = {1, 1}, float[2] zeros = {0, 0}> {
    grouped = Reshape(x, groups)
    normal = InstanceNormalization(grouped, ones, zeros)
    joined = Reshape(normal, groups)
    y = Mul(joined, ones)
  })"));
  EXPECT_EQ(parameters_of(model), "ones [2]");
  const Feeds feeds{{"x", Tensor::of<float>({1, 2, 2}, {0, 20, 30, 10})}};
  model["ones"].copy_from(Tensor::full({2}, 3));
  EXPECT_TRUE(agree(outputs_of(model, feeds)[0], Tensor::of<float>({1, 2, 2}, {-3, 3, 3, -3}), 1e-5));
}

TEST(OnnxImport, TrainsTheScaleOfANormalizationUnlessItIsAPlaceholder) {
  const Model model = imported(onnx_model(R"((float[N, 2, 2] x) => (float[N, 2, 2] y)
      <float[2] weight = {1, 1}, float[2] bias = {0, 0}, float[2] val_1 = {1, 1}, float[2] val_2 = {0, 1},
       int64[3] lines = {0, 2, -1}> {
    flat = Reshape(x, lines)
    a = InstanceNormalization(flat, weight, bias)
    y = LayerNormalization(a, val_1, val_2)
  })"));
  EXPECT_EQ(parameters_of(model), "weight [2, 1] bias [2, 1] val_2 [2]");
}

}  // namespace
}  // namespace plait
