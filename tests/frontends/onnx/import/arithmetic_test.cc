// Integer arithmetic and casts. The expected numbers are those of ONNX Runtime.

#include <cstdint>

#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

/// Runs nodes that compute "y" from the vectors "a" and "b" of an integer type. The vectors are fed once and are
/// constants once, and the results must be the same.
Dims on_integers(const std::string& nodes, const Dims& a, const Dims& b = {0}, const std::string& type = "int64") {
  const onnx::ModelProto fed =
      onnx_model(text("(", type, "[", a.size(), "] a, ", type, "[", b.size(), "] b) => (int64 y) {", nodes, "}"));
  const Tensor result = outputs_of(imported(fed), {{"a", Tensor::of({-1}, a)}, {"b", Tensor::of({-1}, b)}})[0];

  onnx::ModelProto constant = fed;
  for (const auto& input : fed.graph().input()) {
    const Dims& values = input.name() == "a" ? a : b;
    onnx::TensorProto& initializer = *constant.mutable_graph()->add_initializer();
    initializer.set_name(input.name());
    initializer.set_data_type(input.type().tensor_type().elem_type());
    initializer.add_dims(std::ssize(values));
    for (const int64_t value : values) {
      initializer.add_int32_data(static_cast<int32_t>(value));
      initializer.add_int64_data(value);
      initializer.add_uint64_data(value);
    }
  }
  EXPECT_EQ(outputs_of(imported(constant), {})[0], result);
  const Tensor integers = result.to(DType::int64);
  return {integers.data<int64_t>(), integers.data<int64_t>() + integers.size()};
}

constexpr int64_t kLarge = (int64_t{1} << 60) + 1;

TEST(OnnxIntegers, ArithmeticIsExact) {
  EXPECT_EQ(on_integers("y = Add(a, b)", {16777216, kLarge}, {1}), (Dims{16777217, kLarge + 1}));
  EXPECT_EQ(on_integers("y = Sub(a, b)", {kLarge}, {kLarge - 1}), Dims{1});
  EXPECT_EQ(on_integers("y = Mul(a, b)", {1000003, kLarge}, {1000003, -3}), (Dims{1000006000009, -3 * kLarge}));
  EXPECT_EQ(on_integers("y = Div(a, b)", {kLarge, -7, INT64_MIN}, {3, 2, -1}), (Dims{kLarge / 3, -3, INT64_MIN}));
  EXPECT_EQ(on_integers("y = Mod(a, b)", {kLarge, -7, 7}, {2, 3, -3}), (Dims{1, 2, -2}));
  EXPECT_EQ(on_integers("y = Mod <fmod = 1> (a, b)", {kLarge, -7, 7}, {2, 3, -3}), (Dims{1, -1, 1}));
  EXPECT_EQ(on_integers("y = Pow(a, b)", {13, 7, 2, -1, 0}, {1, 18, -1, -3, kLarge}),
            (Dims{13, 1628413597910449, 0, -1, 0}));
  EXPECT_EQ(on_integers("y = Neg(a)", {kLarge}), Dims{-kLarge});
  EXPECT_EQ(on_integers("y = Abs(a)", {-kLarge}), Dims{kLarge});
  EXPECT_EQ(on_integers("y = Sign(a)", {-kLarge, 0, 5}), (Dims{-1, 0, 1}));
  EXPECT_EQ(on_integers("y = Relu(a)", {-kLarge, kLarge}), (Dims{0, kLarge}));
  EXPECT_EQ(on_integers("y = PRelu(a, b)", {-kLarge, kLarge}, {2}), (Dims{-2 * kLarge, kLarge}));
  EXPECT_EQ(on_integers("y = MatMul(a, b)", {kLarge, 1, 2}, {1, 3, 4}), Dims{kLarge + 11});
}

TEST(OnnxIntegers, NeighboursAreToldApart) {
  const Dims neighbours{kLarge, kLarge + 1, kLarge - 1};
  EXPECT_EQ(on_integers("y = Equal(a, b)", neighbours, {kLarge}), (Dims{1, 0, 0}));
  EXPECT_EQ(on_integers("y = Greater(a, b)", neighbours, {kLarge}), (Dims{0, 1, 0}));
  EXPECT_EQ(on_integers("y = LessOrEqual(a, b)", neighbours, {kLarge}), (Dims{1, 0, 1}));
  EXPECT_EQ(on_integers("y = Max(a, b)", neighbours, {kLarge}), (Dims{kLarge, kLarge + 1, kLarge}));
  EXPECT_EQ(on_integers("y = Clip(a, b)", neighbours, {kLarge}), (Dims{kLarge, kLarge + 1, kLarge}));
  EXPECT_EQ(on_integers("c = Less(a, b) y = Where(c, a, b)", neighbours, {kLarge}), (Dims{kLarge, kLarge, kLarge - 1}));
  EXPECT_EQ(on_integers("y = ArgMax(a)", neighbours), Dims{1});
  EXPECT_EQ(on_integers("y = ArgMin(a)", neighbours), Dims{2});
  EXPECT_EQ(on_integers("y = ReduceMax(a)", neighbours), Dims{kLarge + 1});
  EXPECT_EQ(on_integers("y = ReduceMin(a)", neighbours), Dims{kLarge - 1});
  EXPECT_EQ(on_integers("y = ReduceSum(a)", neighbours), Dims{3 * kLarge});
  EXPECT_EQ(on_integers("y = ReduceMean(a)", neighbours), Dims{kLarge});
  EXPECT_EQ(on_integers("s = Shape(a) y = Expand(b, s)", neighbours, {kLarge}), Dims(3, kLarge));
}

TEST(OnnxIntegers, ARangeIsExact) {
  const auto range = onnx_model(text("(float[1] x) => (int64[2] y) <int64 a = {", kLarge, "}, int64 b = {", kLarge + 3,
                                     "}, int64 c = {2}> { y = Range(a, b, c) }"));
  EXPECT_EQ(outputs_of(imported(range), {})[0], Tensor::of<int64_t>({2}, {kLarge, kLarge + 2}));
}

TEST(OnnxIntegers, NarrowTypesWrapAround) {
  EXPECT_EQ(on_integers("y = Sub(a, b)", {1, 200}, {2}, "uint8"), (Dims{255, 198}));
  EXPECT_EQ(on_integers("y = Mul(a, b)", {99}, {-82}, "int8"), Dims{74});
  EXPECT_EQ(on_integers("y = Add(a, b)", {INT32_MAX}, {1}, "int32"), Dims{INT32_MIN});
  EXPECT_EQ(on_integers("y = Cast <to = 2> (a)", {-5, 300}), (Dims{251, 44}));
}

TEST(OnnxIntegers, ARunFailsWhereNoResultIsRight) {
  EXPECT_REFUSED(on_integers("y = Div(a, b)", {7}, {0}), "7 is divided by 0");
  EXPECT_REFUSED(on_integers("y = Mod(a, b)", {7}, {0}), "7 is divided by 0");
  EXPECT_REFUSED(on_integers("y = Pow(a, b)", {3}, {kLarge}), "exceeds 64 bits");
  EXPECT_REFUSED(on_integers("y = Pow(a, b)", {2}, {31}, "int32"), "2147483648 is not an integer from");
  EXPECT_REFUSED(on_integers("y = Sub(a, b)", {1}, {2}, "uint64"), "-1 is not an integer from 0");
  EXPECT_REFUSED(on_integers("f = Cast <to = 1> (a) y = Cast <to = 2> (f)", {256}),
                 "256 is not an integer from 0 to 255");
  EXPECT_REFUSED(on_integers("f = Cast <to = 1> (b) r = Reciprocal(f) y = Pow(a, r)", {9}, {2}),
                 "0.5 is not an integer");
}

TEST(OnnxIntegers, WhatWouldPassThroughFloatsIsRefused) {
  EXPECT_REFUSED(on_integers("y = ReduceL2(a)", {3, 4}), "it is supported for floats, and its input 1 is int64");
  EXPECT_REFUSED(on_integers("f = Cast <to = 1> (b) y = Add(a, f)", {3}), "must both be floats or both be integers");
}

TEST(OnnxIntegers, AFloatUpToTheEndOfInt64IsCastExactly) {
  const Model model = imported(onnx_model("(float[N] x) => (int64[N] y) { y = Cast <to = 7> (x) }"));
  EXPECT_EQ(outputs_of(model, {{"x", Tensor::of<float>({2}, {0x1.8p62F, -2.9F})}})[0],
            Tensor::of<int64_t>({2}, {int64_t{3} << 61, -2}));
}

TEST(OnnxIntegers, AFileThatComputesInFloat64KeepsItsDigits) {
  EXPECT_EQ(on_integers("d = Cast <to = 11> (a) s = Add(d, d) y = Cast <to = 7> (s)", {1700000001}), Dims{3400000002});
}

TEST(OnnxSizes, AHugeMultipleOfTheBatchIsRefused) {
  EXPECT_REFUSED(imported(onnx_model(R"((float[N, 1] x) => (float y) {
    sizes = Shape(x)
    factors = Constant<value = int64[2] {3026418949592973313, 1}>()
    huge = Mul(sizes, factors)
    y = Expand(x, huge)
  })")),
                 "size");
}

}  // namespace
}  // namespace plait
