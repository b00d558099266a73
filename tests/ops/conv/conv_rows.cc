#include <cmath>

#include "tests/ops/elementwise/formulas.h"
#include "tests/ops/pool/pool_case.h"

namespace plait {
namespace {

struct ConvCase {
  std::string variant;
  Dims image;    // Height, width, channels.
  Dims filters;  // Height, width, inputs / groups, outputs.
  ConvOptions options;
  int64_t rows = 5;
  double zeros = 0;

  int64_t map_size(int axis) const {
    const auto along = [axis](Extent extent) { return axis == 0 ? extent.height : extent.width; };
    const int64_t reach = (filters[axis] - 1) * along(options.dilation) + 1;
    return (image[axis] + 2 * along(options.padding) - reach) / along(options.stride) + 1;
  }

  Shape image_shape() const { return {batch, image[0], image[1], image[2]}; }
  Shape map_shape() const { return {batch, map_size(0), map_size(1), filters[3]}; }

  /// A convolution is a sum of products of a pixel, a weight and a map's element. This calls `body` with the positions
  /// of the three for each product.
  void for_each_product(const std::function<void(int64_t pixel, int64_t weight, int64_t map)>& body) const {
    const int64_t inputs = filters[2];
    const int64_t outputs = filters[3];
    const int64_t group_outputs = outputs / options.groups;
    const Array connected = options.connections.defined() ? Array(options.connections) : Array({inputs, outputs}, 1);
    const double* connections = connected.elements.data();
    const Dims places{rows, map_size(0), map_size(1), filters[0], filters[1]};
    for_each_index(places, [&](const Dims& at) {
      const int64_t y = at[1] * options.stride.height + at[3] * options.dilation.height - options.padding.height;
      const int64_t x = at[2] * options.stride.width + at[4] * options.dilation.width - options.padding.width;
      if (y < 0 || y >= image[0] || x < 0 || x >= image[1]) return;
      const int64_t pixel = ((at[0] * image[0] + y) * image[1] + x) * image[2];
      const int64_t cell = (at[3] * filters[1] + at[4]) * inputs * outputs;
      const int64_t map = ((at[0] * places[1] + at[1]) * places[2] + at[2]) * outputs;
      for (int64_t pair = 0; pair < inputs * outputs; ++pair) {
        const int64_t output = pair % outputs;
        if (connections[pair] != 0)
          body(pixel + output / group_outputs * inputs + pair / outputs, cell + pair, map + output);
      }
    });
  }
};

void add_conv_case(Table& table, const ConvCase& conv) {
  const Sample images{conv.image_shape(), -1, 1, Kind::real, conv.zeros};
  const Sample maps{conv.map_shape(), -1, 1, Kind::real, conv.zeros};
  const Sample filters = reals(Shape(conv.filters), -0.5, 0.5);
  const Extent size(conv.image[0], conv.image[1]);

  const auto find_maps = [=](const Arrays& x) {
    Array result = tabulate(maps.shape.at(conv.rows), [&](const Dims& index) { return x[2][index]; });
    conv.for_each_product([&](auto pixel, auto weight, auto map) {
      result.elements[map] += x[0].elements[pixel] * x[1].elements[weight];
    });
    return result;
  };
  const auto find_images = [=](const Arrays& x) {
    Array result(images.shape.at(conv.rows));
    conv.for_each_product([&](auto pixel, auto weight, auto map) {
      result.elements[pixel] += x[0].elements[map] * x[1].elements[weight];
    });
    return result;
  };
  const auto find_filters = [=](const Arrays& x) {
    Array result(conv.filters);
    conv.for_each_product([&](auto pixel, auto weight, auto map) {
      result.elements[weight] += x[0].elements[pixel] * x[2].elements[map];
    });
    return result;
  };
  table.push_back({"conv2d",
                   conv.variant,
                   {images, filters, reals({conv.filters[3]})},
                   [=](const Values& x) { return conv2d(x[0], x[1], conv.options) + x[2]; },
                   find_maps,
                   conv.rows});
  table.push_back({"conv2d_transpose",
                   conv.variant,
                   {maps, filters},
                   [=](const Values& x) { return conv2d_transpose(x[0], x[1], size, conv.options); },
                   find_images,
                   conv.rows});
  table.push_back({"conv2d_filters",
                   conv.variant,
                   {images, filters, maps},
                   [=](const Values& x) { return pull_back(conv2d(x[0], x[1], conv.options), x[2], x[1]); },
                   find_filters,
                   conv.rows});
}

/// Adds the op that a rewrite rule makes of a convolution, an activation and a pool, and the nodes that it replaces.
void add_conv_pool_rows(Table& table, const ConvCase& conv, const std::string& activation, Extent window, Extent stride,
                        bool by_maximum) {
  const Formula formula = activation == "linear" ? Formula{activation, 1, [](const Values& x) { return x[0]; },
                                                           [](const double* x) { return x[0]; }}
                                                 : *std::ranges::find(formulas(), activation, &Formula::op);
  const Shape maps = conv.map_shape();
  const PoolCase pool{"", {maps.fixed(1), maps.fixed(2), maps.fixed(3)}, window, stride, by_maximum};
  const std::vector<Sample> operands{reals(conv.image_shape(), -1, 1), reals(Shape(conv.filters), -0.2, 0.2),
                                     reals({conv.filters[3]}, -1, 1)};
  const auto expect = [=](const Arrays& x) {
    Array activated = tabulate(maps.at(conv.rows), [&](const Dims& index) { return x[2][index]; });
    conv.for_each_product([&](auto pixel, auto weight, auto map) {
      activated.elements[map] += x[0].elements[pixel] * x[1].elements[weight];
    });
    for (double& element : activated.elements) element = formula.expect(&element);
    Array result(pool.pooled_shape().at(conv.rows));
    pool.for_each_share(
        activated, [&](const Dims& at, const Dims& pixel, double weight) { result[at] += weight * activated[pixel]; });
    return result;
  };
  const Attributes attributes{{"window", window.dims()}, {"stride", stride.dims()}, {"max", int64_t{by_maximum}}};
  const std::string fused = "conv2d_" + activation + "_pool";
  const auto by_name = [=](const Values& x) { return apply(*find_op(fused), x[0], {x[1], x[2]}, attributes); };
  const auto by_rule = [=](const Values& x) {
    return (by_maximum ? max_pool : mean_pool)(formula.build({conv2d(x[0], x[1]) + x[2]}), window, stride, 0);
  };
  table.push_back({fused, conv.variant, operands, by_name, expect, conv.rows});
  table.push_back({"conv2d", conv.variant + "_then_pool", operands, by_rule, expect, conv.rows});
}

Row conv1d_row(const std::string& variant, int64_t length, const Conv1dOptions& options) {
  constexpr int64_t kTaps = 3;
  const int64_t inputs = 4 / options.groups;
  const auto expect = [=](const Arrays& x) {
    return tabulate({x[0].dims[0], length, 6}, [&](const Dims& at) {
      const int64_t first_input = at[2] / (6 / options.groups) * inputs;
      double total = 0;
      for_each_index({kTaps, inputs}, [&](const Dims& tap) {
        const int64_t time = at[1] * options.stride + tap[0] * options.dilation - options.padding;
        if (time >= 0 && time < 9) total += x[0][{at[0], time, first_input + tap[1]}] * x[1][{tap[0], tap[1], at[2]}];
      });
      return total;
    });
  };
  const auto build = [=](const Values& x) { return conv1d(x[0], x[1], options); };
  return {"conv1d", variant, {reals({batch, 9, 4}, -1, 1), reals({kTaps, inputs, 6}, -0.5, 0.5)}, build, expect, 3};
}

}  // namespace

void add_conv_rows(Table& table) {
  table.push_back(conv1d_row("plain", 7, {}));
  table.push_back(conv1d_row("every_option", 4, {.stride = 2, .padding = 1, .dilation = 2, .groups = 2}));
  add_conv_pool_rows(table, {"overlapping", {17, 11, 2}, {8, 7, 2, 31}, {}, 2}, "sigmoid", {3, 2}, {2, 2}, false);
  add_conv_pool_rows(table, {"gaps", {18, 14, 1}, {7, 12, 1, 32}, {}, 2}, "linear", {5, 2}, {6, 1}, true);
  add_conv_pool_rows(table, {"short_filters", {8, 5, 14}, {3, 3, 14, 32}, {}, 2}, "tanh", 2, 2, true);
  add_conv_pool_rows(table, {"wide_image", {8, 52, 1}, {2, 2, 1, 3}, {}, 2}, "softplus", 2, 2, false);
  add_conv_pool_rows(table, {"small", {6, 5, 2}, {3, 2, 2, 3}, {}, 2}, "relu", 2, 2, false);

  const Tensor connections = Tensor::of<float>({2, 3}, {1, 0, 1, 0, 1, 7});
  for (const ConvCase& conv : std::vector<ConvCase>{
           {"one_channel", {9, 8, 1}, {3, 4, 1, 5}},
           {"many_channels", {5, 5, 18}, {2, 3, 18, 35}, {}, 3},
           {"pointwise", {3, 4, 5}, {1, 1, 5, 3}},
           {"pointwise_and_strided", {5, 4, 5}, {1, 1, 5, 3}, {.stride = 2}},
           {"patches", {4, 6, 3}, {2, 3, 3, 5}, {.stride = {2, 3}}},
           {"one_position", {3, 4, 2}, {3, 4, 2, 3}},
           {"strided", {8, 9, 2}, {3, 2, 2, 3}, {.stride = {2, 3}}},
           {"padded", {4, 5, 2}, {3, 3, 2, 3}, {.padding = {1, 2}}},
           {"padded_and_strided", {8, 7, 2}, {3, 3, 2, 3}, {.stride = 2, .padding = 1}},
           {"padded_beyond_the_filters", {3, 3, 2}, {2, 2, 2, 3}, {.padding = {2, 1}}},
           {"dilated", {8, 9, 2}, {3, 2, 2, 3}, {.dilation = {2, 3}}},
           {"grouped", {5, 5, 6}, {2, 2, 2, 9}, {.groups = 3}},
           {"depthwise", {5, 5, 4}, {3, 3, 1, 4}, {.groups = 4}},
           {"depthwise_padded", {5, 11, 19}, {3, 3, 1, 19}, {.padding = 1, .groups = 19}, 2},
           {"depthwise_strided", {8, 9, 3}, {5, 2, 1, 3}, {{2, 3}, {2, 1}, {1, 2}, 3}, 3},
           {"depthwise_long", {1, 1700, 2}, {1, 2, 1, 2}, {.groups = 2}, 2},
           {"connected", {5, 5, 2}, {2, 2, 2, 3}, {.connections = connections}},
           {"every_option",
            {7, 8, 4},
            {2, 3, 2, 6},
            {{2, 1}, {1, 2}, {3, 2}, 2, connections.take(Dims{0, 1, 1, 0}).reshaped({2, 6})}},
           {"many_positions", {27, 26, 1}, {2, 2, 1, 2}, {}, 3},
           {"widened", {14, 18, 1}, {2, 3, 1, 12}, {}, 3},
           {"widened_and_strided", {23, 25, 2}, {2, 3, 2, 20}, {.stride = {1, 2}}, 2},
           {"many_taps", {6, 5, 47}, {5, 5, 47, 2}, {}, 2},
           {"sparse_grey", {14, 14, 1}, {7, 7, 1, 33}, {}, 3, 0.97},
           {"sparse_strokes", {16, 16, 1}, {9, 9, 1, 12}, {}, 9, 0.97},
           {"sparse_maps", {5, 5, 17}, {3, 3, 17, 40}, {}, 3, 0.95},
           {"winograd_ragged", {5, 6, 17}, {3, 3, 17, 33}, {.padding = 1}, 2},
           {"winograd_dilated", {6, 9, 3}, {3, 3, 3, 2}, {.padding = {2, 1}, .dilation = {2, 3}}, 3},
           {"winograd_five_taps", {1, 14, 5}, {1, 5, 5, 4}, {.padding = {0, 2}}, 3},
           {"winograd_seven_taps", {2, 11, 4}, {1, 7, 4, 5}, {.padding = {0, 3}}, 3},
           {"one_fft_block", {9, 12, 3}, {4, 5, 3, 18}, {}, 3},
           {"several_fft_blocks", {37, 35, 1}, {3, 2, 1, 2}, {}, 2, 0.8},
       }) {
    add_conv_case(table, conv);
  }
}

}  // namespace plait
