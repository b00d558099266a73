#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/graph/base/error.h"
#include "plait/graph/base/printable.h"
#include "plait/graph/io/input_file.h"
#include "plait/models/support/words.h"

namespace plait::reading {

/// Turns bytes in one encoding into UTF-8, a piece at a time.
class Decoder {
 public:
  explicit Decoder(std::string encoding);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  /// A character that `bytes` cuts in two is kept for the next call. An empty piece ends the text.
  std::string decode(std::string_view bytes);

 private:
  std::string encoding_;
  void* converter_;
  std::string pending_;
};

std::string to_utf8(std::string_view bytes, const std::string& encoding);

/// The text with each accent joined to its letter, so that what looks the same compares equal.
std::string composed(std::string_view text);

/// The text without differences of letter case or width.
std::string folded(std::string_view text);

using plait::listed;  // The overload for arrays would hide it.

/// A number with its noun, such as "1 row" or "2 rows".
std::string counted(int64_t count, std::string_view noun);

/// The finite number that is all of `text`, if it is one.
std::optional<double> parse_number(std::string_view text, char decimal_mark = '.');

/// Like `parse_number`, but takes a point or a comma for the decimal mark.
std::optional<double> parse_any_number(std::string_view text);

/// The words of a name, in small letters: "XTrain_2" has "x", "train" and "2".
std::vector<std::string> words_of(std::string_view name);

}  // namespace plait::reading
