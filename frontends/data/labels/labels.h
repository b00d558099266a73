#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "plait/frontends/data/read.h"

namespace plait::reading {

inline constexpr size_t kMaxClasses = 100'000;

/// How each row spelt its label, with each spelling kept once.
class Spellings {
 public:
  struct Spelling {
    std::string text;
    int64_t first_line;  ///< In a table.
    int64_t first_row;
  };

  void add(std::string_view text, int64_t line = 0);

  /// Whether there were more than `kMaxClasses`, in which case none are kept.
  bool too_many() const { return too_many_; }
  const std::vector<Spelling>& distinct() const { return distinct_; }
  /// For each row, a position in `distinct`.
  const std::vector<int32_t>& rows() const { return rows_; }

 private:
  std::unordered_map<std::string, int32_t> positions_;
  std::vector<Spelling> distinct_;
  std::vector<int32_t> rows_;
  bool too_many_ = false;
};

/// Labels as a file has them.
struct Labels {
  std::string place;                 ///< Where they came from, for messages.
  Tensor numbers;                    ///< float64 [n, k]; undefined if they are words.
  Spellings spellings;               ///< Of words, and of a table's single column of numbers.
  std::vector<std::string> columns;  ///< The names of several columns, which name the classes of one-hot rows.

  int64_t rows() const { return numbers.defined() ? numbers.rows() : std::ssize(spellings.rows()); }
};

/// Labels as `Examples::y` and `Dataset::classes` want them.
struct Targets {
  Tensor y;
  std::vector<std::string> classes;
  std::vector<std::string> notes;
};

/// Decides between classes and a regression, unless `task` or a model's `schema` has, and numbers the classes.
Targets encode_labels(Labels labels, LearningTask task, const Schema& schema);

/// Whether each row of a float64 matrix with several columns has one 1, and 0 elsewhere.
bool is_one_hot(const Tensor& numbers);

/// Throws unless all are finite. `rows_are` is what a row is called.
void check_finite(const Tensor& numbers, std::string_view rows_are);

}  // namespace plait::reading
