// Recurrent layers, Scan and Loop. ONNX's own cases check their formulas, but only with fixed sizes and forwards.

#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

/// Whether no value has its batch behind another axis, which would keep it from being cut into tiles.
bool has_rows_throughout(const Model& model) {
  for (int id = 0; id < model.graph().size(); ++id) {
    const Shape shape = model.graph().at(id).shape();
    if (shape.batched() && !shape.has_rows()) return false;
  }
  return true;
}

/// A graph with `rows` in the place of each "#".
std::string with_rows(std::string graph, const std::string& rows) {
  for (size_t at = graph.find('#'); at != std::string::npos; at = graph.find('#')) graph.replace(at, 1, rows);
  return graph;
}

/// A layer as PyTorch writes it, from [batch, time, features] to the same. `extra` is one more output.
std::string bidirectional(const std::string& op, const std::string& extra) {
  return "(float[#, 4, 3] x, int32[#] lengths) => (float[#, 4, 4] y, float[#, 2] last" + extra + R"()
      <int64[3] sizes = {0, 0, -1}, int64 second = {1}> {
    by_time = Transpose <perm = [1, 0, 2]> (x)
    all, states = )" +
         op + R"( <direction = "bidirectional"> (by_time, w, r, b, lengths)
    paired = Transpose <perm = [0, 2, 1, 3]> (all)
    flat = Reshape(paired, sizes)
    y = Transpose <perm = [1, 0, 2]> (flat)
    last = Gather(states, second)
    total = ReduceSum(x)
  })";
}

TEST(OnnxLoops, ARecurrentLayerIsAScanThatAgreesWithItsUnrolledForm) {
  const Feeds feeds{{"x", uniform_tensor({3, 4, 3}, Random(1))}, {"lengths", Tensor::of<int32_t>({3}, {4, 1, 3})}};
  for (const auto& [op, width] : std::map<std::string, int64_t>{{"GRU", 6}, {"LSTM", 8}, {"RNN", 2}}) {
    const std::map<std::string, Dims> weights{{"w", {2, width, 3}}, {"r", {2, width, 2}}, {"b", {2, 2 * width}}};
    const Model scanned = imported(onnx_model(with_rows(bidirectional(op, ""), "N"), weights));
    EXPECT_EQ(count_of(scanned, "scan"), 2);
    EXPECT_TRUE(has_rows_throughout(scanned)) << op;
    EXPECT_EQ(scanned.parameters().size(), 3);
    // The sum over the rows keeps the batch fixed.
    const Model unrolled = imported(onnx_model(with_rows(bidirectional(op, ", float total"), "3"), weights));
    EXPECT_EQ(count_of(unrolled, "scan"), 0);
    std::vector<Tensor> expected = outputs_of(unrolled, feeds);
    expected.pop_back();
    EXPECT_TRUE(agree(outputs_of(scanned, feeds), expected, 1e-5)) << op;
  }
}

TEST(OnnxLoops, AGruWhoseUpdateGateIsOneKeepsATinyStateExactly) {
  const Model model = imported(onnx_model(R"((float[N, 3, 1] x, float[N, 1, 1] first) => (float[N, 1, 1] last)
      <float[1, 3, 1] w = {100, 0, 1}, float[1, 3, 1] r = {0, 0, 0}> {
    y, last = GRU <layout = 1> (x, w, r, , , first)
  })"));
  const Tensor first = Tensor::of<float>({2, 1, 1}, {1e-9F, -1e-3F});
  EXPECT_EQ(outputs_of(model, {{"x", Tensor::full({2, 3, 1}, 1)}, {"first", first}})[0], first);
}

TEST(OnnxLoops, TheSecondDirectionStartsAtTheEndOfEachRow) {
  const Model model =
      imported(onnx_model(R"((float[N, 3, 1] x, int32[N] lengths) => (float[N, 3, 2, 1] y, float[N, 2, 1] h)
      <float[2, 1, 1] w = {1, 1}, float[2, 1, 1] r = {10, 10}> {
    y, h = RNN <direction = "bidirectional", layout = 1, activations = ["Relu", "Relu"]> (x, w, r, , lengths)
  })"));
  const auto outputs = outputs_of(
      model, {{"x", Tensor::of<float>({2, 3, 1}, {1, 2, 3, 4, 5, 6})}, {"lengths", Tensor::of<int32_t>({2}, {3, 2})}});
  EXPECT_EQ(outputs[0], Tensor::of<float>({2, 3, 2, 1}, {1, 321, 12, 32, 123, 3, 4, 54, 45, 5, 0, 0}));
  EXPECT_EQ(outputs[1], Tensor::of<float>({2, 2, 1}, {123, 321, 45, 54}));
}

TEST(OnnxLoops, AScanFollowsItsAxesAndDirections) {
  const Model model =
      imported(onnx_model(R"((float[N, 1] start, float[N, 1, 3] x) => (float[N, 1] last, float[3, N, 1] y)
      <float ten = {10}> {
    last, y = Scan <num_scan_inputs = 2, scan_input_axes = [2, -1], scan_input_directions = [1, 0],
                    body = cell (float[N, 1] state, float[N, 1] x, float[N, 1] other) => (float[N, 1] next, float[N, 1] y) {
      scaled = Mul(state, ten)
      next = Add(scaled, x)
      y = Sub(next, other)
    }> (start, x, x)
  })"));
  EXPECT_EQ(count_of(model, "scan"), 1);
  const auto outputs =
      outputs_of(model, {{"start", Tensor::of<float>({1, 1}, {4})}, {"x", Tensor::of<float>({1, 1, 3}, {1, 2, 3})}});
  EXPECT_EQ(outputs, (std::vector{Tensor::of<float>({1, 1}, {4321}), Tensor::of<float>({3, 1, 1}, {42, 430, 4318})}));
}

/// A while loop as Keras writes it: a counter of its own picks each position, and the condition ends the loop.
onnx::ModelProto counted_loop(const std::string& ending) {
  return onnx_model(R"((float[N, 1] start, float[N, 4, 1] x) => (float[N, 1] last, float[N, 3, 1] y, int32 rounds)
      <int64 most = {9223372036854775807}, bool yes = {1}, int32 zero = {0}, int32 one = {1}, int32 three = {3},
       int64[1] first = {0}, float[1, 1] w = {10}> {
    by_time = Transpose <perm = [1, 0, 2]> (x)
    rounds, last, stacked = Loop <body = cell (int64 i, bool go, int32 time, float[N, 1] state)
                                       => (bool again, int32 later, float[N, 1] next, float[N, 1] shown) {
      index = Unsqueeze(time, first)
      picked = Gather(by_time, index)
      input = Squeeze(picked, first)
      scaled = MatMul(state, w)
      next = Add(scaled, input)
      shown = Identity(next)
      later = Add(time, one)
      )" + ending + R"(
    }> (most, yes, zero, start)
    y = Transpose <perm = [1, 0, 2]> (stacked)
  })");
}

TEST(OnnxLoops, ACountedLoopBecomesAScan) {
  const Model model = imported(counted_loop("again = Less(later, three)"));
  EXPECT_EQ(count_of(model, "scan"), 1);
  EXPECT_TRUE(has_rows_throughout(model));
  EXPECT_EQ(model.parameters().size(), 1);
  const auto outputs =
      outputs_of(model, {{"start", Tensor::of<float>({1, 1}, {5})}, {"x", Tensor::of<float>({1, 4, 1}, {1, 2, 3, 4})}});
  EXPECT_EQ(outputs, (std::vector{Tensor::of<float>({1, 1}, {5123}), Tensor::of<float>({1, 3, 1}, {51, 512, 5123}),
                                  Tensor::of<int64_t>({}, {3})}));
}

TEST(OnnxLoops, RefusesALoopThatCannotBeCounted) {
  EXPECT_REFUSED(imported(counted_loop("top = ReduceMax(next) again = Less(top, w)")),
                 "must not depend on the values that it computes");
  EXPECT_REFUSED(imported(counted_loop("again = Det(later)")), "the op Det is not supported");
  EXPECT_REFUSED(
      imported(counted_loop(
          "many = Constant <value = int64[1] {1000000}> () wide = Expand(go, many) again = ReduceMax(wide)")),
      "must be worked out at import");
}

}  // namespace
}  // namespace plait
