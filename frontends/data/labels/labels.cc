#include "plait/frontends/data/labels/labels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/numbers/precision.h"

namespace plait::reading {
namespace {

/// Two spellings with equal keys are one class. The keys also order the classes: numbers by value, and then words.
struct ClassKey {
  double number = 0;
  std::string word;

  friend auto operator<=>(const ClassKey& a, const ClassKey& b) = default;
};

ClassKey word_key(std::string_view word) { return {std::numeric_limits<double>::infinity(), composed(word)}; }

ClassKey class_key(std::string_view name) {
  const std::optional<double> number = parse_any_number(name);
  if (!number) return word_key(name);
  // Long identifiers may differ only in digits that float64 does not keep.
  return {*number, std::string(std::abs(*number) < 0x1p53 ? "" : name)};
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

/// Whether many whole numbers are common in the middle and fade out towards the largest, as counts and ages do.
bool taper_like_counts(std::span<const double> numbers) {
  constexpr size_t kMinValues = 12;
  constexpr double kMinPeakOverTail = 8;
  std::map<double, double> counts;
  for (const double number : numbers) ++counts[number];
  if (counts.size() < kMinValues) return false;
  double peak = 0;
  double variation = 0;
  double last = 0;
  for (const auto& [number, count] : counts) {
    peak = std::max(peak, count);
    variation += std::abs(count - std::exchange(last, count));
  }
  // A single hump goes up and down by twice its height, and chance adds to that.
  return peak >= kMinPeakOverTail * last && variation <= 3.5 * peak;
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

/// The classes that the labels use, in the order of their keys.
std::vector<std::string> classes_in(const Labels& labels, const std::vector<ClassKey>& keys) {
  if (!labels.columns.empty()) return labels.columns;
  std::map<ClassKey, std::string> first_spellings;
  for (size_t i = 0; i < keys.size(); ++i) {
    first_spellings.emplace(labels.keys.empty() ? keys[i] : class_key(labels.keys[i]),
                            labels.spellings.distinct()[i].text);
  }
  std::vector<std::string> classes;
  classes.reserve(first_spellings.size());
  for (const auto& [key, spelling] : first_spellings) classes.push_back(spelling);
  return classes;
}

/// How many classes a model with so many outputs tells apart. A single output is the logit of the second of two.
int64_t classes_for_outputs(int64_t outputs) { return std::max<int64_t>(outputs, 2); }

/// "0" to "count - 1", but spelt as in `found` where that has the number. Empty if `found` has any other class.
std::vector<std::string> as_output_numbers(const std::vector<std::string>& found, int64_t count) {
  if (count > static_cast<int64_t>(kMaxClasses)) return {};
  std::vector<std::string> classes(count);
  // If the data pads its numbers with zeros, as in "07", the numbers that it lacks are padded too.
  const size_t width = found[0].starts_with('0') && found[0].find('.') == std::string::npos ? found[0].size() : 1;
  for (int64_t output = 0; output < count; ++output) classes[output] = fmt::format("{:0{}}", output, width);
  for (const std::string& name : found) {
    const double number = class_key(name).number;
    if (!is_whole(number) || number < 0 || number >= static_cast<double>(count)) return {};
    classes[static_cast<size_t>(number)] = name;
  }
  return classes;
}

/// Matches the data's classes to the outputs of a model that names none. It refuses unless just one order is plausible.
void match_outputs(Targets& targets, const Labels& labels, const Schema& schema) {
  const int64_t outputs = schema.outputs;
  const std::string advice = text("; name the classes in the order of the outputs with ", Setting{"classes"});
  const int64_t count = classes_for_outputs(outputs);
  std::vector<std::string> numbered = as_output_numbers(targets.classes, count);
  if (numbered.empty() && std::ssize(targets.classes) != count) {
    if (schema.takes_other_labels) return;
    fail("the model has ", counted(outputs, "output"), " and names no classes, and the data has ",
         counted(std::ssize(targets.classes), "class"), " (", listed(targets.classes), ")", advice);
  }
  const bool by_number = !numbered.empty();
  if (by_number) targets.classes = std::move(numbered);

  // PyTorch and Keras sort folders as text, so that "10" comes before "2". Other tools sort numbers by value.
  const bool has_words = std::ranges::any_of(targets.classes, [](const auto& name) { return !parse_any_number(name); });
  const bool sorted_as_text = labels.from_folders || (has_words && labels.columns.empty());
  const auto swapped = std::ranges::adjacent_find(targets.classes, std::greater());
  if (sorted_as_text && swapped != targets.classes.end()) {
    fail("the model names no classes, and their order is ambiguous: ", in_quotes(swapped[1]), " comes before ",
         in_quotes(swapped[0]), " as text, which is how PyTorch and Keras sort, but after it by value", advice);
  }
  targets.assumption = text("The model names no classes, so its outputs are taken to be ", listed(targets.classes),
                            " in that order; ", Setting{"classes"}, " sets another.");
}

/// Warns of classes that are probably one, such as "Cat" and "cat.".
void note_near_twins(Targets& targets) {
  std::unordered_map<std::string, const std::string*> seen;
  for (const std::string& name : targets.classes) {
    std::string loose = folded(name);
    loose.erase(loose.find_last_not_of(". ") + 1);
    const auto [twin, is_new] = seen.emplace(loose, &name);
    if (is_new) continue;
    targets.notes.push_back(text("The labels ", in_quotes(*twin->second), " and ", in_quotes(name),
                                 " differ only in letter case or punctuation, and count as different classes."));
    return;
  }
}

bool has_classes(const std::vector<std::string>& classes, const std::vector<ClassKey>& keys) {
  std::set<ClassKey> known;
  for (const std::string& name : classes) known.insert(class_key(name));
  return std::ranges::all_of(keys, [&](const ClassKey& key) { return known.contains(key); });
}

Targets encode_classes(Labels labels, const Schema& schema) {
  if (labels.spellings.rows().empty() && labels.numbers.defined()) {
    for (const double number : labels.numbers.span<double>()) labels.spellings.add(fmt::format("{}", number));
  }
  if (labels.spellings.too_many()) fail("there are more than ", kMaxClasses, " different labels");
  const std::vector<ClassKey> keys = keys_of(labels);
  Targets targets{Tensor::uninitialized({labels.rows()}, DType::int64), schema.classes};
  if (schema.takes_other_labels && !has_classes(targets.classes, keys)) targets.classes.clear();
  if (targets.classes.empty()) {
    targets.classes = classes_in(labels, keys);
    note_near_twins(targets);
    if (schema.outputs > 0) match_outputs(targets, labels, schema);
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

/// A target needs float64 if float32 would blur it, since a prediction could then be no more exact than that.
bool target_needs_float64(const NumberRange& range) {
  return range.needs_float64() || (range.is_constant() && static_cast<float>(range.least) != range.least);
}

Targets encode_regression(const Labels& labels, const Schema& schema) {
  if (!labels.numbers.defined()) fail("a regression needs numbers, and these labels are words");
  check_finite(labels.numbers, "label");
  const std::vector<NumberRange> ranges = column_ranges({labels.numbers});
  if (!schema.regression && labels.rows() > 1) check_digits(ranges, "target");
  Targets targets{std::ranges::any_of(ranges, target_needs_float64) ? labels.numbers
                                                                    : labels.numbers.to(DType::float32)};
  check_finite(targets.y, "label");
  return targets;
}

/// Whether a single column of numbers names classes, to judge by the model's outputs or else by the numbers.
bool are_classes(const Labels& labels, const Schema& schema) {
  if (schema.outputs > 1) return true;
  const std::span<const double> numbers = labels.numbers.span<double>();
  // A model with one output can tell only two classes apart.
  if (schema.outputs == 1 && std::unordered_set<double>(numbers.begin(), numbers.end()).size() > 2) return false;
  return looks_like_classes(numbers) && !(labels.from_table && taper_like_counts(numbers));
}

Targets encode(Labels labels, LearningTask task, const Schema& schema) {
  // Numbers for a model whose classes are words, or words for a regression, cannot be what the model predicts.
  const bool has_numbers = schema.regression || (!schema.classes.empty() && parse_any_number(schema.classes[0]));
  if (!schema.takes_other_labels || (task == LearningTask::automatic && labels.numbers.defined() == has_numbers)) {
    if (schema.regression) task = LearningTask::regression;
    if (!schema.classes.empty()) task = LearningTask::classification;
  }
  if (task == LearningTask::regression) return encode_regression(labels, schema);
  if (!labels.numbers.defined()) return encode_classes(std::move(labels), schema);

  check_finite(labels.numbers, "label");
  if (is_one_hot(labels.numbers)) return encode_classes(from_one_hot(labels, schema), schema);
  const bool single = labels.numbers.dim(1) == 1;
  if (task == LearningTask::classification && !single)
    fail("the rows are not one-hot: each needs one 1, and 0 elsewhere");
  const bool classes = task == LearningTask::classification || (single && are_classes(labels, schema));
  return classes ? encode_classes(std::move(labels), schema) : encode_regression(labels, schema);
}

/// Says whether the labels were taken as classes or as amounts, and how to change that.
std::string note_on_task(const Targets& targets, bool numbers, LearningTask task) {
  const std::string classes = counted(std::ssize(targets.classes), "class");
  if (!numbers)
    return text("The labels are words, so they are taken as ", classes, "; only numbers can be amounts, with ",
                Setting{"task", "regression"}, ".");
  if (!targets.classes.empty()) {
    return text(
        "The labels are taken as ", classes,
        task == LearningTask::automatic ? text("; if they are amounts, give ", Setting{"task", "regression"}) : "",
        ".");
  }
  if (targets.y.row_size() > 1) return "The labels are several amounts and not one-hot, so this is a regression.";
  return text(
      "The labels are taken as amounts, so this is a regression",
      task == LearningTask::automatic ? text("; if they are classes, give ", Setting{"task", "classification"}) : "",
      ".");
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
  const bool numbers = labels.numbers.defined();
  Targets targets = naming_file(place, [&] { return encode(std::move(labels), task, schema); });
  const bool settled = schema.regression || !schema.classes.empty() || schema.outputs > 1;
  if (!settled) targets.notes.push_back(note_on_task(targets, numbers, task));
  return targets;
}

bool is_one_hot(const Tensor& numbers) {
  const int64_t width = numbers.dim(1);
  for (int64_t row = 0; row < numbers.rows(); ++row) {
    const std::span<double> values = numbers.span<double>().subspan(row * width, width);
    if (std::ranges::count(values, 1.0) != 1 || std::ranges::count(values, 0.0) != width - 1) return false;
  }
  return width > 1;
}

void check_named_classes(const std::vector<std::string>& classes, const Schema& schema) {
  if (schema.regression) fail(Setting{"classes"}, " does not apply to a model of a regression");
  const int64_t count = schema.outputs > 0 ? classes_for_outputs(schema.outputs) : std::ssize(schema.classes);
  if (count > 0 && std::ssize(classes) != count && !schema.takes_other_labels) {
    fail(Setting{"classes"}, " names ", counted(std::ssize(classes), "class"), ", but the model has ", count);
  }
  std::set<ClassKey> seen;
  for (const std::string& name : classes) {
    if (name.empty()) fail(Setting{"classes"}, " has an empty name");
    if (!seen.insert(class_key(name)).second) fail(Setting{"classes"}, " names ", in_quotes(name), " twice");
  }
}

}  // namespace plait::reading
