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
    int64_t first_line;  ///< 0 unless the labels are in a table.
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
  std::string place;                  ///< Where the labels came from, for messages.
  Tensor numbers;                     ///< float64 [n, k]; undefined if they are words.
  Spellings spellings;                ///< Kept for words, and for a table's single column of numbers.
  std::vector<std::string> columns;   ///< The names of several columns, which name the classes of one-hot rows.
  std::vector<std::string> keys;      ///< What each distinct spelling is sorted by, if not by itself.
  bool from_table = false;            ///< Whether they are a column of a table, where whole numbers are often counts.
  bool from_folders = false;          ///< Whether the labels are the names of folders.
  std::vector<int64_t> skipped_rows;  ///< The rows of a table of labels that hold none.

  int64_t rows() const { return numbers.defined() ? numbers.rows() : std::ssize(spellings.rows()); }
};

/// Labels as `Examples::y` and `Dataset::classes` want them.
struct Targets {
  Tensor y;
  std::vector<std::string> classes;
  std::vector<std::string> notes;
  std::string assumption;  ///< How the classes were matched to the outputs of a model that does not name them.
};

/// Decides between classes and a regression, unless `task` or a model's `schema` has, and numbers the classes.
Targets encode_labels(Labels labels, LearningTask task, const Schema& schema);

/// Whether each row of a float64 matrix with several columns has one 1, and 0 elsewhere.
bool is_one_hot(const Tensor& numbers);

/// Throws unless the user's `classes` are all different, and as many as the model tells apart.
void check_named_classes(const std::vector<std::string>& classes, const Schema& schema);

}  // namespace plait::reading
