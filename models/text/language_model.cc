#include "plait/models/text/language_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "plait/graph/program.h"
#include "plait/models/compose.h"
#include "plait/models/support/words.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

constexpr const char* kAlphabetKey = "alphabet";

/// The parts of a language model, checked against one another, since the model may come from any file.
struct LanguageModel {
  explicit LanguageModel(const Model& model) : graph(model.graph().clone()) {
    if (!is_language_model(model)) fail("the model was not trained on text");
    for (const std::string& number : model.metadata().at(kAlphabetKey)) {
      alphabet +=
          static_cast<char>(with_context("the model's alphabet", [&] { return parse_integer(number, 0, 255); }));
    }
    x = examples_input(graph);
    logits = graph["logits"];
    context = x.rank() == 2 ? x.shape().fixed(1) : 0;
    if (context < 1 || alphabet.empty() || logits.shape() != Shape{batch, context, std::ssize(alphabet)}) {
      fail("the model's ", logits, " does not fit its input and its alphabet of ", alphabet.size(), " bytes");
    }
  }

  Graph graph;
  Value x;
  Value logits;
  std::string alphabet;
  int64_t context = 0;
};

/// Writes the alphabet's position of each byte from `text[begin]` on, until `letters` is full.
void encode_text(std::string_view text, size_t begin, std::string_view alphabet, std::span<uint8_t> letters) {
  for (size_t i = 0; i < letters.size(); ++i) {
    const size_t letter = alphabet.find(text.at(begin + i));
    if (letter == std::string_view::npos) {
      fail("the model's training text did not have the first byte of ", in_quotes(text.substr(begin + i, 12)),
           ", which is byte ", begin + i + 1, " here");
    }
    letters[i] = static_cast<uint8_t>(letter);
  }
}

/// The letter that `uniform`, from 0 to 1, picks from softmax(logits / temperature).
uint8_t draw_letter(std::span<const double> logits, double temperature, double uniform) {
  if (!std::ranges::all_of(logits, [](double logit) { return std::isfinite(logit); })) {
    fail("the model's logits are not finite");
  }
  const auto best = std::ranges::max_element(logits);
  if (temperature == 0) return static_cast<uint8_t>(best - logits.begin());
  std::vector<double> sums;
  double total = 0;
  for (const double logit : logits) sums.push_back(total += std::exp((logit - *best) / temperature));
  return static_cast<uint8_t>(std::upper_bound(sums.begin(), sums.end() - 1, uniform * total) - sums.begin());
}

}  // namespace

std::string alphabet_of(std::string_view text) {
  std::array<bool, 256> seen{};
  for (const char byte : text) seen[static_cast<uint8_t>(byte)] = true;
  std::string alphabet;
  for (size_t byte = 0; byte < seen.size(); ++byte) {
    if (seen[byte]) alphabet += static_cast<char>(byte);
  }
  return alphabet;
}

void set_alphabet(const Model& model, std::string_view alphabet) {
  // The bytes are kept as numbers, because the metadata of an ONNX file must be valid UTF-8.
  std::vector<std::string> numbers;
  for (const char byte : alphabet) numbers.push_back(std::to_string(static_cast<uint8_t>(byte)));
  model.metadata()[kAlphabetKey] = numbers;
}

bool is_language_model(const Model& model) { return model.metadata().contains(kAlphabetKey); }

Examples text_windows(std::string_view text, std::string_view alphabet, std::span<const int64_t> starts,
                      int64_t context) {
  const Dims dims{std::ssize(starts), context};
  Examples windows{Tensor(dims, DType::uint8), Tensor(dims, DType::uint8)};
  for (int64_t row = 0; row < windows.rows(); ++row) {
    const int64_t start = starts[row];
    if (start < 0 || start >= std::ssize(text) - context) fail("the window at ", start, " does not lie in the text");
    encode_text(text, start, alphabet, windows.x.span<uint8_t>().subspan(row * context, context));
    encode_text(text, start + 1, alphabet, windows.y.span<uint8_t>().subspan(row * context, context));
  }
  return windows;
}

double text_loss(const Model& model, std::string_view text) {
  LanguageModel parts(model);
  if (std::ssize(text) <= parts.context) fail("the text must be longer than the context of ", parts.context, " bytes");
  std::vector<int64_t> starts;
  for (int64_t start = 0; start + parts.context < std::ssize(text); start += parts.context) starts.push_back(start);
  const Examples windows = text_windows(text, parts.alphabet, starts, parts.context);
  const Value next = parts.graph.input("scored letters", parts.x.shape(), Kind::integer);
  const Feeds feeds{{parts.x, spread(windows.x, model.options().execution)}, {next, windows.y}};
  return Program(model, {cross_entropy(parts.logits, next)})(feeds)[0].item();
}

std::string continue_text(const Model& model, std::string_view prompt, const SamplingOptions& options) {
  const LanguageModel parts(model);
  kNotNegative.check(Setting{"temperature"}, options.temperature);
  if (prompt.empty())
    prompt = parts.alphabet.find('\n') == std::string::npos ? std::string_view(parts.alphabet).substr(0, 1) : "\n";

  // The window fills from the left. What lies beyond `used` cannot change the logits before it.
  const Tensor window({1, parts.context}, DType::uint8);
  const std::span<uint8_t> letters = window.span<uint8_t>();
  size_t used = std::min(prompt.size(), letters.size());
  encode_text(prompt, prompt.size() - used, parts.alphabet, letters.first(used));

  Program program(model, {parts.logits});
  const Random random = Random(options.seed).fork("text");
  std::string drawn;
  for (int64_t i = 0; i < options.length; ++i) {
    const auto last = static_cast<int64_t>(used) - 1;
    const Tensor logits =
        program({{parts.x, window}})[0].reshaped({parts.context, -1}).slice(last, last + 1).to(DType::float64);
    const uint8_t letter = draw_letter(logits.span<double>(), options.temperature, random.uniform(i));
    if (used == letters.size()) {
      std::shift_left(letters.begin(), letters.end(), 1);
      --used;
    }
    letters[used++] = letter;
    drawn += parts.alphabet[letter];
  }
  return drawn;
}

std::string printable_lines(std::string_view text) {
  std::string shown;
  for (size_t end = text.find_first_of("\t\n"); end != std::string_view::npos; end = text.find_first_of("\t\n")) {
    std::string_view part = text.substr(0, end);
    if (text[end] == '\n' && part.ends_with('\r')) part.remove_suffix(1);
    shown += printable(part) + text[end];
    text.remove_prefix(end + 1);
  }
  return shown + printable(text);
}

}  // namespace plait
