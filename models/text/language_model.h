#pragma once

#include <string>
#include <string_view>

#include "plait/graph/model.h"
#include "plait/models/dataset.h"

namespace plait {

// A language model predicts each next byte of a text. Its input "x" [batch, context] takes positions in its alphabet,
// and its output "logits" is [batch, context, letters]. No position's logits may depend on a later position.

/// Views the elements of a uint8 tensor.
inline std::string_view as_text(const Tensor& bytes) {
  return {reinterpret_cast<const char*>(bytes.data<uint8_t>()), static_cast<size_t>(bytes.size())};
}

/// The different bytes of a text, in ascending order.
std::string alphabet_of(std::string_view text);
/// Keeps the alphabet in the model's metadata, which makes it a language model.
void set_alphabet(const Model& model, std::string_view alphabet);
bool is_language_model(const Model& model);

/// The windows of `context` bytes that begin at `starts`, as positions in the alphabet. Their labels are the same
/// windows one byte later. Throws for a byte that is not in the alphabet.
Examples text_windows(std::string_view text, std::string_view alphabet, std::span<const int64_t> starts,
                      int64_t context);

/// The mean cross-entropy in nats for each byte, over as many windows as fit side by side into the text.
double text_loss(const Model& model, std::string_view text);

struct SamplingOptions {
  int64_t length = 500;    ///< How many bytes to add.
  double temperature = 1;  ///< The logits are divided by this. With 0, the likeliest byte is always taken.
  uint64_t seed = 1;
};

/// Draws the bytes that follow `prompt`, one by one. The model reads only as much of the prompt's end as its context
/// holds, and those bytes must be in its alphabet. An empty prompt stands for a line break, if the alphabet has one.
std::string continue_text(const Model& model, std::string_view prompt, const SamplingOptions& options = {});

/// Like `printable`, but it keeps tabs and line breaks.
std::string printable_lines(std::string_view text);

}  // namespace plait
