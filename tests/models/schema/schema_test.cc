#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// A model that records nothing, with 4 outputs for 3x2x2 images that `first` prepares.
Model model_after(const Formula& first) {
  Graph graph;
  const Value x = flatten(first(graph.input("x", {batch, 3, 2, 2})));
  graph.output("logits", matmul(x, graph.parameter("w", {12, 4}, init::zeros)));
  return Model(graph);
}

Model plain_model() {
  return model_after([](const Value& x) { return x; });
}

TEST(ModelSchema, SurvivesInTheMetadata) {
  const Model model = plain_model();
  const HeldOut held{.rows = 9, .checksum = UINT64_MAX, .seed = 7, .count = 2, .spared = {4}};
  set_schema(model, {Form::table,
                     {12},
                     {"iris", "rose"},
                     {"length", "width"},
                     "kind",
                     false,
                     {.pixel_max = 4095, .pixel_range = PixelRange{-0.1, 1}},
                     DType::float64,
                     held});
  const Schema schema = schema_of(model);
  EXPECT_FALSE(schema.from_graph);
  EXPECT_EQ(schema.form, Form::table);
  EXPECT_THAT(schema.classes, testing::ElementsAre("iris", "rose"));
  EXPECT_THAT(schema.columns, testing::ElementsAre("length", "width"));
  EXPECT_EQ(schema.target, "kind");
  EXPECT_EQ(schema.scale.pixel_max, 4095);
  EXPECT_EQ(schema.scale.pixel_range, (PixelRange{-0.1, 1}));
  EXPECT_EQ(schema.dtype, DType::float64);
  EXPECT_EQ(schema.held_out.checksum, held.checksum);
  EXPECT_EQ(schema.held_out.test_rows(), held.test_rows());
}

TEST(ModelSchema, DamagedMetadataIsRefused) {
  for (const std::string key : {"example", "form", "pixel_max", "pixel_range", "held_out"}) {
    const Model model = plain_model();
    model.metadata()[key] = {"-2"};
    EXPECT_THAT([&] { schema_of(model); }, fails_with("'-2' under '" + key));
  }
}

TEST(ModelSchema, ComesFromTheGraphIfNoneIsRecorded) {
  const Schema schema = schema_of(plain_model());
  EXPECT_TRUE(schema.from_graph);
  EXPECT_EQ(schema.example, (Dims{3, 2, 2}));
  EXPECT_EQ(schema.outputs, 4);
}

TEST(ModelSchema, SeesWhetherTheGraphScalesBytesItself) {
  const auto white = [](const Formula& first) { return schema_of(model_after(first)).graph_white; };
  EXPECT_EQ(white([](const Value& x) { return x / 255; }), 255);
  EXPECT_EQ(white([](const Value& x) { return relu(x * (1 / 127.5) - 1); }), 255);
  EXPECT_EQ(white([](const Value& x) { return x - 117; }), 255);
  EXPECT_EQ(white([](const Value& x) { return x / 1023; }), 1023);
  EXPECT_EQ(white([](const Value& x) { return (x / 65535 - 0.45) / 0.22; }), 65535);
  EXPECT_EQ(white([](const Value& x) { return x / 32767.5 - 1; }), 65535);
  EXPECT_EQ(white([](const Value& x) { return x; }), 0);
  EXPECT_EQ(white([](const Value& x) { return (x - 0.45) / 0.22; }), 0);
  EXPECT_EQ(white([](const Value& x) { return sigmoid(x); }), 0);
}

}  // namespace
}  // namespace plait::test
