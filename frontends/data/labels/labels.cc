#include "plait/frontends/data/labels/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <unordered_set>

#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

/// What makes two spellings one class, and orders the classes: numbers by value, and after them words.
struct ClassKey {
  double number = 0;
  std::string word;

  friend auto operator<=>(const ClassKey& a, const ClassKey& b) = default;
};

ClassKey word_key(std::string_view word) { return {std::numeric_limits<double>::infinity(), composed(word)}; }

ClassKey class_key(std::string_view name) {
  const std::optional<double> number = parse_any_number(name);
  return number ? ClassKey{*number} : word_key(name);
}

bool is_whole(double number) { return number == std::floor(number); }

/// Whether a column of numbers more likely names classes than measures something.
bool looks_like_classes(std::span<const double> numbers) {
  constexpr double kFewClasses = 20;
  std::unordered_set<double> distinct;
  for (const double number : numbers) {
    distinct.insert(number);
    if (!is_whole(number) || distinct.size() > kMaxClasses) return false;
  }
  const auto [least, greatest] = std::ranges::minmax(numbers);
  const auto classes = static_cast<double>(distinct.size());
  const double rows_per_class = static_cast<double>(numbers.size()) / classes;
  if (least >= -1 && greatest <= 10) return true;
  if (classes <= kFewClasses) return rows_per_class >= 2;
  return least >= 0 && least <= 1 && greatest < 1.1 * classes && rows_per_class >= 3;
}

/// Replaces one-hot rows by the name, or else the number, of the column that holds the 1.
Labels from_one_hot(const Labels& labels, const Schema& schema) {
  const int64_t width = labels.numbers.dim(1);
  std::vector<std::string> names = labels.columns;
  if (names.empty() && std::ssize(schema.classes) == width) names = schema.classes;
  for (int64_t column = std::ssize(names); column < width; ++column) names.push_back(std::to_string(column));
  Labels single{labels.place};
  for (int64_t row = 0; row < labels.rows(); ++row) {
    const std::span<double> values = labels.numbers.span<double>().subspan(row * width, width);
    single.spellings.add(names[std::ranges::find(values, 1.0) - values.begin()]);
  }
  single.columns = std::move(names);
  return single;
}

/// The class of each distinct spelling.
std::vector<ClassKey> keys_of(const Labels& labels) {
  std::vector<ClassKey> keys;
  for (const Spellings::Spelling& spelling : labels.spellings.distinct()) {
    if (spelling.text.empty()) fail("the label of example ", spelling.first_row + 1, " is empty");
    keys.push_back(class_key(spelling.text));
  }
  return keys;
}

std::vector<std::string> classes_in(const Labels& labels, const std::vector<ClassKey>& keys, int64_t outputs) {
  if (!labels.columns.empty()) return labels.columns;
  std::map<ClassKey, std::string> first_spellings;
  for (size_t i = 0; i < keys.size(); ++i) first_spellings.emplace(keys[i], labels.spellings.distinct()[i].text);

  // A model without class names numbers its outputs from 0, whichever of them this data happens to use.
  const bool number_outputs =
      outputs <= static_cast<int64_t>(kMaxClasses) && std::ranges::all_of(keys, [&](const ClassKey& key) {
        return is_whole(key.number) && key.number >= 0 && key.number < static_cast<double>(outputs);
      });
  for (int64_t output = 0; number_outputs && output < outputs; ++output) {
    first_spellings.emplace(ClassKey{static_cast<double>(output)}, std::to_string(output));
  }
  std::vector<std::string> classes;
  classes.reserve(first_spellings.size());
  for (const auto& [key, spelling] : first_spellings) classes.push_back(spelling);
  return classes;
}

/// Warns of classes that are probably one, such as "Cat" and "cat.".
void note_near_twins(Targets& targets) {
  std::unordered_map<std::string, const std::string*> seen;
  for (const std::string& name : targets.classes) {
    std::string loose = folded(name);
    loose.erase(loose.find_last_not_of(". ") + 1);
    const auto [twin, is_new] = seen.emplace(loose, &name);
    if (is_new) continue;
    targets.notes.push_back(text("The labels ", excerpt(*twin->second), " and ", excerpt(name),
                                 " differ only in letter case or punctuation, and count as different classes."));
    return;
  }
}

Targets encode_classes(Labels labels, const Schema& schema) {
  if (labels.spellings.rows().empty() && labels.numbers.defined()) {
    for (const double number : labels.numbers.span<double>()) labels.spellings.add(fmt::format("{}", number));
  }
  if (labels.spellings.too_many()) fail("there are more than ", kMaxClasses, " different labels");
  const std::vector<ClassKey> keys = keys_of(labels);
  Targets targets{Tensor::uninitialized({labels.rows()}, DType::int64), schema.classes};
  if (targets.classes.empty()) {
    targets.classes = classes_in(labels, keys, schema.outputs);
    note_near_twins(targets);
  }

  std::map<ClassKey, int64_t> positions;
  for (size_t i = 0; i < targets.classes.size(); ++i) positions.emplace(class_key(targets.classes[i]), i);
  std::vector<int64_t> class_of_spelling;
  std::vector<std::string> unseen;
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto found = positions.find(keys[i]);
    if (found == positions.end()) unseen.push_back(labels.spellings.distinct()[i].text);
    if (found != positions.end()) class_of_spelling.push_back(found->second);
  }
  if (!unseen.empty()) {
    fail("training never saw the label", unseen.size() > 1 ? "s " : " ", listed(unseen), "; its classes are ",
         listed(targets.classes));
  }
  std::ranges::transform(labels.spellings.rows(), targets.y.data<int64_t>(),
                         [&](int32_t spelling) { return class_of_spelling[spelling]; });
  return targets;
}

Targets encode_regression(const Labels& labels) {
  if (!labels.numbers.defined()) fail("a regression needs numbers, and these labels are words");
  Targets targets{labels.numbers.to(DType::float32)};
  check_finite(targets.y, "label");
  return targets;
}

Targets encode(Labels labels, LearningTask task, const Schema& schema) {
  if (schema.regression) task = LearningTask::regression;
  if (!schema.classes.empty()) task = LearningTask::classification;
  if (task == LearningTask::regression) return encode_regression(labels);
  if (!labels.numbers.defined()) return encode_classes(std::move(labels), schema);

  check_finite(labels.numbers, "label");
  if (is_one_hot(labels.numbers)) return encode_classes(from_one_hot(labels, schema), schema);
  const bool single = labels.numbers.dim(1) == 1;
  if (task == LearningTask::classification && !single)
    fail("the rows are not one-hot: each needs one 1, and 0 elsewhere");
  if (task == LearningTask::classification ||
      (single && (schema.outputs > 1 || looks_like_classes(labels.numbers.span<double>())))) {
    return encode_classes(std::move(labels), schema);
  }
  Targets targets = encode_regression(labels);
  targets.notes.emplace_back(single ? "The labels look continuous, so this is a regression (--task settles it)."
                                    : "The labels are several numbers and not one-hot, so this is a regression.");
  return targets;
}

}  // namespace

void Spellings::add(std::string_view text, int64_t line) {
  if (too_many_) return;
  const auto [entry, is_new] = positions_.try_emplace(std::string(text), static_cast<int32_t>(distinct_.size()));
  if (is_new) distinct_.push_back({entry->first, line, std::ssize(rows_)});
  rows_.push_back(entry->second);
  if (distinct_.size() <= kMaxClasses) return;
  *this = {};
  too_many_ = true;
}

Targets encode_labels(Labels labels, LearningTask task, const Schema& schema) {
  const std::string place = labels.place;
  return naming_file(place, [&] { return encode(std::move(labels), task, schema); });
}

bool is_one_hot(const Tensor& numbers) {
  const int64_t width = numbers.dim(1);
  for (int64_t row = 0; row < numbers.rows(); ++row) {
    const std::span<double> values = numbers.span<double>().subspan(row * width, width);
    if (std::ranges::count(values, 1.0) != 1 || std::ranges::count(values, 0.0) != width - 1) return false;
  }
  return width > 1;
}

void check_finite(const Tensor& numbers, std::string_view rows_are) {
  if (!is_real(numbers.dtype())) return;
  visit_real(numbers.dtype(), [&]<class T>(T) {
    const std::span<T> values = numbers.span<T>();
    const auto bad = std::ranges::find_if(values, [](T value) { return !std::isfinite(value); });
    if (bad == values.end()) return;
    const int64_t position = bad - values.begin();
    fail(rows_are, ' ', position / numbers.row_size() + 1, " has a number that is not finite in ", numbers.dtype(),
         " (", *bad, ", its element ", position % numbers.row_size() + 1, ")");
  });
}

}  // namespace plait::reading
