#include "plait/models/signature.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "plait/models/networks/blocks.h"
#include "plait/models/networks/recurrent.h"
#include "plait/models/support/words.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

using LayerType = Layer::Type;

std::string lower_case(std::string word) {
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return word;
}

/// Splits the text into what comes before the first `mark` and what comes after it.
std::pair<std::string_view, std::string_view> cut_at(std::string_view text, char mark) {
  const size_t position = std::min(text.find(mark), text.size());
  return {text.substr(0, position), text.substr(std::min(position + 1, text.size()))};
}

int64_t layer_number(std::string_view digits, std::string_view what, int64_t min = 1) {
  return with_context(what, [&] { return parse_integer(digits, min, Layer::kMaxNumber); });
}

Extent layer_window(std::string_view sizes) {
  if (sizes.find('x') == std::string_view::npos) fail("the window must be HEIGHTxWIDTH, as in 2x2");
  const auto [height, width] = cut_at(sizes, 'x');
  return {layer_number(height, "the window's height"), layer_number(width, "the window's width")};
}

void read_head(std::string_view head, Layer& layer) {
  const auto [letter, sizes] = cut_at(head, ':');
  if (letter == "f") {
    if (head != "f") layer.units = layer_number(sizes, "the number of units");
  } else if (letter == "a" || letter == "lstm" || letter == "gru") {
    layer.type = letter == "a" ? LayerType::autoencoder : letter == "lstm" ? LayerType::lstm : LayerType::gru;
    layer.units = layer_number(sizes, "the number of units");
  } else if (letter == "r") {
    layer.type = LayerType::residual;
    layer.units = layer_number(sizes, "the number of maps");
  } else if (letter == "g") {
    layer.type = LayerType::global_pool;
    if (head != "g") fail("a global pool has no size; it is G or G,max");
  } else if (letter == "c") {
    const auto [maps, window] = cut_at(sizes, '@');
    layer.type = LayerType::conv;
    layer.units = layer_number(maps, "the number of maps");
    if (window.empty()) fail("a convolution needs a window, as in C:12@5x5");
    layer.window = layer_window(window);
  } else if (letter == "p") {
    layer.type = LayerType::pool;
    layer.window = layer_window(sizes);
  } else {
    fail("a layer is F:100, C:12@5x5, P:2x2, R:32, G, LSTM:64, GRU:64, A:200 or a last F");
  }
}

/// Whether the layer turns images into images.
bool is_spatial(const Layer& layer) {
  return layer.type == LayerType::conv || layer.type == LayerType::pool || layer.type == LayerType::residual;
}

bool is_recurrent(const Layer& layer) { return layer.type == LayerType::lstm || layer.type == LayerType::gru; }

bool reads_positions(const Layer& layer) { return is_recurrent(layer) || layer.type == LayerType::global_pool; }

/// The options of a layer. One that ends in a colon takes a number.
std::vector<std::string> options_of(const Layer& layer) {
  if (layer.type == LayerType::pool || layer.type == LayerType::global_pool) return {"mean", "max"};
  if (layer.type == LayerType::autoencoder) return {"sparsity:", "dropout:"};
  if (layer.type == LayerType::conv) return {"sigm", "tanh", "relu", "softplus", "bn", "sc:", "stride:", "pad:"};
  if (layer.type == LayerType::residual) return {"stride:"};
  if (is_recurrent(layer)) return {"bi", "dropout:"};
  if (layer.units == 0) return {"dropout:"};
  return {"sigm", "tanh", "relu", "softplus", "bn", "dropout:"};
}

void read_option(std::string_view key, std::string_view number, Layer& layer) {
  if (key == "tanh") layer.activation = Activation::tanh;
  if (key == "relu") layer.activation = Activation::relu;
  if (key == "softplus") layer.activation = Activation::softplus;
  if (key == "max") layer.max = true;
  if (key == "bn") layer.batch_norm = true;
  if (key == "bi") layer.bidirectional = true;
  if (key == "sc") layer.reads = layer_number(number, key);
  if (key == "stride") layer.stride = layer_number(number, key);
  if (key == "pad") layer.padding = layer_number(number, key, 0);
  if (key == "dropout") layer.dropout = with_context(key, [&] { return parse_real(number, kProbability); });
  if (key == "sparsity") layer.sparsity = with_context(key, [&] { return parse_real(number, kShare); });
}

Layer read_layer(const std::string& word, size_t position) {
  Layer layer{.word = word};
  const std::vector<std::string> parts = split(lower_case(word), ',');
  read_head(parts[0], layer);
  layer.name = text(cut_at(parts[0], ':').first, position);

  const std::vector<std::string> allowed = options_of(layer);
  std::set<std::string_view> settled;
  for (const std::string& option : std::span(parts).subspan(1)) {
    const auto [key, number] = cut_at(option, ':');
    const bool numbered = key != option;
    if (std::ranges::count(allowed, text(key, numbered ? ":" : "")) == 0) {
      std::vector<std::string> forms = allowed;
      for (std::string& form : forms) form += form.ends_with(':') ? "N" : "";
      fail(in_quotes(option), " is not one of its options: ", join(forms, ", "));
    }
    // A layer's plain words, but for bn, are alternatives to one another.
    if (!settled.insert(numbered || key == "bn" ? key : "").second)
      fail(in_quotes(option), " repeats or contradicts an earlier option");
    read_option(key, number, layer);
  }
  return layer;
}

bool is_bare(const Layer& layer) { return layer.type == LayerType::dense && layer.units == 0; }

void check_order(const Layer& before, const Layer& layer) {
  if (is_bare(before)) fail("nothing can follow the bare F, which is the output");
  if (is_spatial(layer) && !is_spatial(before)) fail("it needs images, but follows ", in_quotes(before.word));
  if (reads_positions(layer) && !is_spatial(before) && !is_recurrent(before)) {
    fail("it needs images or sequences, but follows ", in_quotes(before.word));
  }
  if (layer.type == LayerType::autoencoder && before.type != LayerType::autoencoder) {
    fail("autoencoders come first, but it follows ", in_quotes(before.word));
  }
}

std::string layer_label(std::string_view word) { return text("layer ", in_quotes(word)); }

Shape example_shape(const Value& x) { return {x.shape().begin() + 1, x.shape().end()}; }

void check_window(const Value& x, const Layer& layer) {
  const Shape& shape = x.shape();
  if (x.rank() != 4) fail("it needs images, but an example is ", example_shape(x));
  if (layer.window.height > shape.fixed(1) + 2 * layer.padding ||
      layer.window.width > shape.fixed(2) + 2 * layer.padding) {
    fail("its window is larger than its input, which is ", shape[1], "x", shape[2]);
  }
}

Value finish_layer(const Value& y, const Layer& layer) {
  return activate(layer.batch_norm ? batch_norm(y, layer.name) : y, layer.activation);
}

Value spatial_formula(const Value& x, const Layer& layer, Random random) {
  check_window(x, layer);
  if (layer.type == LayerType::pool) return layer.max ? max_pool(x, layer.window) : mean_pool(x, layer.window);
  if (layer.type == LayerType::residual) return residual_block(x, layer.name, layer.units, layer.stride);
  ConvOptions sliding{.stride = layer.stride, .padding = layer.padding};
  if (layer.reads > 0) {
    sliding.connections = random_connections(x.shape().fixed(3), layer.units, layer.reads, random.fork(layer.name));
  }
  return finish_layer(conv(x, layer.name, layer.units, layer.window, {.bias = !layer.batch_norm, .sliding = sliding}),
                      layer);
}

/// The first axis of an example is the time, so an image is read row by row, and a row of a table number by number.
Value recurrent_formula(const Value& x, const Layer& layer, bool gives_all_positions) {
  Value sequences = reshape(x, {x.shape()[0], x.rank() > 1 ? x.shape()[1] : Dim(1), -1});
  if (layer.dropout > 0) sequences = dropout(sequences, layer.dropout);
  const auto read = [&](const std::string& name, bool reverse) {
    const Recurrence states = layer.type == LayerType::lstm ? lstm(sequences, name, layer.units, {reverse})
                                                            : gru(sequences, name, layer.units, {reverse});
    return gives_all_positions ? Value(states) : states.last;
  };
  const Value forwards = read(layer.name, false);
  return layer.bidirectional ? concat({forwards, read(layer.name + ".reverse", true)}, -1) : forwards;
}

Value layer_formula(const Value& x, const Layer& layer, const Layer* next, int64_t outputs, Random random) {
  if (is_spatial(layer)) return spatial_formula(x, layer, random);
  if (is_recurrent(layer)) return recurrent_formula(x, layer, next != nullptr && reads_positions(*next));
  if (layer.type == LayerType::global_pool) {
    if (x.rank() != 3 && x.rank() != 4) fail("it needs images or sequences, but an example is ", example_shape(x));
    return layer.max ? global_max_pool(x) : global_mean_pool(x);
  }
  const Value kept = layer.dropout > 0 ? dropout(flatten(x), layer.dropout) : x;
  if (is_bare(layer)) return dense(kept, layer.name, outputs);
  return finish_layer(dense(kept, layer.name, layer.units, {.bias = !layer.batch_norm}), layer);
}

}  // namespace

Signature::Signature(std::string_view text) {
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    if (layers_.size() == kMaxLayers) fail("a signature can have at most ", kMaxLayers, " layers");
    with_context(layer_label(word), [&] {
      Layer layer = read_layer(word, layers_.size() + 1);
      if (!layers_.empty()) check_order(layers_.back(), layer);
      layers_.push_back(std::move(layer));
    });
  }
  if (layers_.empty()) fail("the signature is empty; one is 'C:12@9x9 P:2x2,max F'");
  const Layer& last = layers_.back();
  if (!is_bare(last) && last.type != LayerType::autoencoder) {
    fail("a signature must end in a bare F or an A, not in ", in_quotes(last.word));
  }
}

Value Signature::apply(const Arg& x, int64_t outputs, Random random) const {
  Value y = x;
  for (const Layer& layer : layers_) {
    const Layer* const next = &layer == &layers_.back() ? nullptr : &layer + 1;
    y = with_context(layer_label(layer.word), [&] { return layer_formula(y, layer, next, outputs, random); });
    x.graph().name(layer.name, y);
  }
  return y;
}

std::vector<EncoderLayer> Signature::encoders() const {
  std::vector<EncoderLayer> encoders;
  for (const Layer& layer : layers_) {
    if (layer.type == LayerType::autoencoder)
      encoders.push_back({layer.name, layer.units, layer.sparsity, layer.dropout});
  }
  return encoders;
}

}  // namespace plait
