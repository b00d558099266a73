#include "networks.h"

#include <numbers>

namespace plait::bench {
namespace {

/// A name that no other layer of the graph has.
std::string layer_name(const Value& x) { return text("layer", x.graph().size()); }

Value images(Graph& g, const Specification& spec) {
  return g.input("x", {batch, spec["side"], spec["side"], spec["channels"]});
}

Value classify(const Value& features) { return linear(features, "classes", kClasses); }

Network resnet(Graph& g, const Specification& spec) {
  const std::vector<int64_t> widths = spec.counts("widths");
  Value h = relu(conv_norm(images(g, spec), "stem", widths.at(0)));
  for (const int64_t width : widths) {
    for (int64_t block = 0; block < spec["blocks"]; ++block) {
      h = residual_block(h, layer_name(h), width, width == h.shape().fixed(3) ? 1 : 2);
    }
  }
  return {classify(global_mean_pool(h))};
}

Network mobilenet(Graph& g, const Specification& spec) {
  const auto relu6 = [](const Value& x) { return clip(x, 0, 6); };
  Value h = relu6(conv_norm(images(g, spec), "stem", spec["stem"], 3, {.stride = 2}));
  for (const int64_t width : spec.counts("widths")) {
    const int64_t inputs = h.shape().fixed(3);
    const int64_t wide = spec["expansion"] * inputs;
    Value body = relu6(conv_norm(h, layer_name(h), wide, 1));
    body = relu6(conv_norm(body, layer_name(h), wide, 3, {.stride = width == inputs ? 1 : 2, .groups = wide}));
    body = conv_norm(body, layer_name(h), width, 1);
    h = width == inputs ? body + h : body;
  }
  return {classify(global_mean_pool(h))};
}

Network unet(Graph& g, const Specification& spec) {
  const auto twice = [](Value x, int64_t maps) {
    for (int i = 0; i < 2; ++i) x = relu(conv_norm(x, layer_name(x), maps));
    return x;
  };
  std::vector<Value> skips;
  for (const int64_t width : spec.counts("widths")) {
    skips.push_back(twice(skips.empty() ? images(g, spec) : max_pool(skips.back(), 2), width));
  }
  Value h = skips.at(skips.size() - 1);
  for (auto skip = skips.rbegin() + 1; skip != skips.rend(); ++skip) {
    const int64_t width = skip->shape().fixed(3);
    h = twice(concat({conv_transpose(h, layer_name(h), width, 2, {.sliding = {.stride = 2}}), *skip}, 3), width);
  }
  return {.output = conv(h, "output", 1, 1, {.weights = init::fan_in}), .regresses = true};
}

Network signal_net(Graph& g, const Specification& spec) {
  const std::vector<int64_t> widths = spec.counts("widths");
  const std::vector<int64_t> windows = spec.counts("windows");
  Value h = g.input("x", {batch, spec["length"], spec["channels"]});
  for (size_t i = 0; i < widths.size(); ++i) {
    const std::string name = layer_name(h);
    h = relu(batch_norm(conv1d(h, name, widths[i], windows.at(i), {.sliding = {.padding = windows.at(i) / 2}}), name));
  }
  return {classify(global_mean_pool(h))};
}

Value transformer(const Value& tokens, const Specification& spec, bool causal) {
  const Shape& shape = tokens.shape();
  Value h = tokens + tokens.graph().parameter("places", {shape.fixed(1), shape.fixed(2)}, init::normal(0.02));
  for (int64_t i = 0; i < spec["layers"]; ++i) {
    h = transformer_block(h, layer_name(h), {.heads = spec["heads"], .causal = causal});
  }
  return layer_norm(h, "norm");
}

Network gpt(Graph& g, const Specification& spec) {
  const int64_t letters = spec["letters"];
  const Value tokens =
      embedding(g.input("x", {batch, spec["length"]}, Kind::integer), "letters", letters, spec["width"]);
  return {.output = linear(transformer(tokens, spec, true), "output", letters), .vocabulary = letters};
}

Network vit(Graph& g, const Specification& spec) {
  const int64_t patch = spec["patch"];
  const Value maps =
      conv(images(g, spec), "patches", spec["width"], patch, {.weights = init::fan_in, .sliding = {.stride = patch}});
  const int64_t side = maps.shape().fixed(1);
  return {classify(mean(transformer(reshape(maps, {batch, side * side, spec["width"]}), spec, false), {1}))};
}

template <auto Layer>
Network recurrent(Graph& g, const Specification& spec) {
  Value h = g.input("x", {batch, spec["length"], spec["channels"]});
  for (int64_t i = 1; i < spec["layers"]; ++i) h = Layer(h, layer_name(h), spec["width"], {});
  return {classify(Layer(h, "last", spec["width"], {}).last)};
}

Network tabular(Graph& g, const Specification& spec) {
  const Value categories = g.input("categories", {batch, spec["tables"]}, Kind::integer);
  std::vector<Value> columns;
  for (int64_t i = 0; i < spec["tables"]; ++i) {
    const Value column = slice(categories, 1, i, i + 1);
    columns.push_back(flatten(embedding(column, layer_name(column), spec["categories"], spec["embedding"])));
  }
  columns.push_back(g.input("numbers", {batch, spec["numbers"]}));
  Value h = concat(columns, 1);
  for (const int64_t width : spec.counts("widths")) {
    const std::string name = layer_name(h);
    h = relu(batch_norm(linear(h, name, width), name));
  }
  return {.output = classify(h), .vocabulary = spec["categories"]};
}

Network imported(Graph& g, const Specification& spec) {
  g = import_onnx(spec.word("file")).graph();
  return {g.outputs().at(0).second, spec["vocabulary"], spec.flag("regresses")};
}

}  // namespace

const std::map<std::string, Network (*)(Graph&, const Specification&)>& network_kinds() {
  static const std::map<std::string, Network (*)(Graph&, const Specification&)> kinds{
      {"resnet", resnet},
      {"mobilenet", mobilenet},
      {"unet", unet},
      {"signal", signal_net},
      {"gpt", gpt},
      {"vit", vit},
      {"lstm", recurrent<lstm>},
      {"gru", recurrent<gru>},
      {"tabular", tabular},
      {"onnx", imported},
  };
  return kinds;
}

Value burgers_residual(const Value& points, int64_t layers, int64_t width) {
  Value u = points;
  for (int64_t i = 0; i < layers; ++i) u = tanh(linear(u, layer_name(u), width));
  u = linear(u, "output", 1);
  const auto along = [&](double x, double t) {
    return broadcast_to(points.graph().constant(Tensor::of<double>({2}, {x, t})), points.shape());
  };
  const Value u_x = jvp(u, points, along(1, 0));
  const Value u_xx = jvp(u_x, points, along(1, 0));
  const Value u_t = jvp(u, points, along(0, 1));
  return mean(square(u_t + u * u_x - 0.01 / std::numbers::pi * u_xx));
}

}  // namespace plait::bench
