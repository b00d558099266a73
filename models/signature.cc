#include "plait/models/signature.h"

#include <algorithm>
#include <cctype>
#include <set>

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
  } else if (letter == "a") {
    layer.type = LayerType::autoencoder;
    layer.units = layer_number(sizes, "the number of units");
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
    fail("a layer is F:100, C:12@5x5, P:2x2, A:200 or a last F");
  }
}

/// The options of a layer. One that ends in a colon takes a number.
std::vector<std::string> options_of(const Layer& layer) {
  if (layer.type == LayerType::pool) return {"mean", "max"};
  if (layer.type == LayerType::autoencoder) return {"sparsity:", "dropout:"};
  if (layer.type == LayerType::conv) return {"sigm", "tanh", "relu", "softplus", "sc:", "stride:", "pad:"};
  if (layer.units == 0) return {"dropout:"};
  return {"sigm", "tanh", "relu", "softplus", "dropout:"};
}

void read_option(std::string_view key, std::string_view number, Layer& layer) {
  if (key == "tanh") layer.activation = Activation::tanh;
  if (key == "relu") layer.activation = Activation::relu;
  if (key == "softplus") layer.activation = Activation::softplus;
  if (key == "max") layer.max = true;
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
  layer.name = text(parts[0][0], position);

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
    // A layer's plain words are all alternatives to one another.
    if (!settled.insert(numbered ? key : "").second)
      fail(in_quotes(option), " repeats or contradicts an earlier option");
    read_option(key, number, layer);
  }
  return layer;
}

bool is_spatial(const Layer& layer) { return layer.type == LayerType::conv || layer.type == LayerType::pool; }
bool is_bare(const Layer& layer) { return layer.type == LayerType::dense && layer.units == 0; }

void check_order(const Layer& before, const Layer& layer) {
  if (is_bare(before)) fail("nothing can follow the bare F, which is the output");
  if (is_spatial(layer) && !is_spatial(before)) fail("it needs images, but follows ", in_quotes(before.word));
  if (layer.type == LayerType::autoencoder && before.type != LayerType::autoencoder) {
    fail("autoencoders come first, but it follows ", in_quotes(before.word));
  }
}

std::string layer_label(std::string_view word) { return text("layer ", in_quotes(word)); }

void check_window(const Value& x, const Layer& layer) {
  const Shape& shape = x.shape();
  if (x.rank() != 4) fail("it needs images, but an example is ", Shape(shape.begin() + 1, shape.end()));
  if (layer.window.height > shape.fixed(1) + 2 * layer.padding ||
      layer.window.width > shape.fixed(2) + 2 * layer.padding) {
    fail("its window is larger than its input, which is ", shape[1], "x", shape[2]);
  }
}

Value layer_formula(const Value& x, const Layer& layer, int64_t outputs, Random random) {
  if (!is_spatial(layer)) {
    const Value kept = layer.dropout > 0 ? dropout(flatten(x), layer.dropout) : x;
    if (is_bare(layer)) return dense(kept, layer.name, outputs);
    return activate(dense(kept, layer.name, layer.units), layer.activation);
  }
  check_window(x, layer);
  if (layer.type == LayerType::pool) return layer.max ? max_pool(x, layer.window) : mean_pool(x, layer.window);
  ConvOptions sliding{.stride = layer.stride, .padding = layer.padding};
  if (layer.reads > 0) {
    sliding.connections = random_connections(x.shape().fixed(3), layer.units, layer.reads, random.fork(layer.name));
  }
  return activate(conv(x, layer.name, layer.units, layer.window, {.sliding = sliding}), layer.activation);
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
    y = with_context(layer_label(layer.word), [&] { return layer_formula(y, layer, outputs, random); });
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
