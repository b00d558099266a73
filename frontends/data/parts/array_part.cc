// Telling the examples from the labels among several arrays.

#include <algorithm>
#include <initializer_list>

#include "plait/frontends/data/arrays/formats.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"

namespace plait::reading {
namespace {

using Candidates = std::vector<const StoredArray*>;

template <class F>
Candidates those(Candidates arrays, const F& wanted) {
  std::erase_if(arrays, [&](const StoredArray* array) { return !wanted(*array); });
  return arrays;
}

bool has_word(const StoredArray& array, std::initializer_list<std::string_view> wanted) {
  const std::vector<std::string> words = words_of(array.short_name());
  return std::ranges::find_first_of(words, wanted) != words.end();
}

/// NORB's labels are in its "cat" files.
bool named_as_labels(const StoredArray& array) {
  return has_word(array, {"y", "label", "labels", "target", "targets", "gnd"}) ||
         array.short_name().find("-cat.") != std::string::npos;
}

bool named_as_examples(const StoredArray& array) {
  return has_word(array, {"x", "images", "image", "data", "dat", "features", "fea", "inputs", "patches"}) &&
         !named_as_labels(array);
}

bool is_vector(const StoredArray& array) { return long_axes(array.dims).size() <= 1; }

/// Whether the first or the last axis of `examples` could be counted by `labels`.
bool could_label(const StoredArray& labels, const StoredArray& examples) {
  if (labels.dims.empty() || examples.dims.empty()) return false;
  const Dims counts = is_vector(labels) ? Dims{element_count(labels.dims)} : labels.dims;
  return counts.size() <= 2 && std::ranges::any_of(counts, [&](int64_t count) {
           return count == examples.dims.front() || count == examples.dims.back();
         });
}

bool holds_one_hot_rows(const StoredArray& array) {
  if (array.rank() != 2 || element_count(array.dims) == 0) return false;
  const Tensor numbers = array.read().to(DType::float64);
  return is_one_hot(numbers) || is_one_hot(permute_axes(numbers, {1, 0}));
}

const StoredArray* choose_examples(const Candidates& arrays) {
  const Candidates possible =
      those(arrays, [](const StoredArray& array) { return array.numbers && !named_as_labels(array); });
  const Candidates matrices = those(possible, [](const StoredArray& array) { return !is_vector(array); });
  for (const Candidates& likely :
       {those(matrices, named_as_examples), matrices, those(possible, named_as_examples), possible}) {
    if (likely.size() == 1) return likely[0];
  }
  if (matrices.size() == 2 && arrays.size() == 2) {
    const Candidates features = those(matrices, [](const StoredArray& array) { return !holds_one_hot_rows(array); });
    if (features.size() == 1) return features[0];
  }
  return nullptr;
}

/// Returns null if there are no labels, or if several arrays could be them, which `doubt` then explains.
const StoredArray* choose_labels(const Candidates& arrays, const StoredArray& examples, std::string& doubt) {
  const Candidates others = those(arrays, [&](const StoredArray& array) { return &array != &examples; });
  const Candidates named = those(others, named_as_labels);
  // An array that is named as the labels is taken even if its length is wrong, so that the mistake gets reported.
  if (named.size() == 1) return named[0];
  const Candidates fitting = those(named.empty() ? others : named, [&](const StoredArray& array) {
    if (!could_label(array, examples)) return false;
    return is_vector(array) || named_as_labels(array) ||
           (others.size() == 1 && array.numbers && holds_one_hot_rows(array));
  });
  if (fitting.size() == 1) return fitting[0];
  if (fitting.size() > 1) {
    doubt = text("either ", in_quotes(fitting[0]->short_name()), " or ", in_quotes(fitting[1]->short_name()),
                 " could be the labels; name them with ", Setting{"labels", "FILE:VARIABLE"});
  }
  return nullptr;
}

}  // namespace

Labels read_label_array(const StoredArray& array) {
  Labels labels{.place = array.place()};
  const int64_t count = element_count(array.dims);
  if (count == 0) fail(labels.place, ": there are no labels in it");
  if (!is_vector(array) && (array.rank() > 2 || array.words)) {
    fail(labels.place, ": labels must be a vector or a matrix of numbers, or a vector of words, not ",
         to_string(array.dims));
  }
  if (array.words) {
    for (const std::string& word : naming_file(labels.place, array.words)) labels.spellings.add(word);
    if (labels.spellings.too_many()) fail(labels.place, ": there are more than ", kMaxClasses, " different labels");
    return labels;
  }
  labels.numbers = array.read().to(DType::float64);
  if (is_vector(array)) labels.numbers = labels.numbers.reshaped({count, 1});
  return labels;
}

Part read_array_part(const std::vector<StoredArray>& arrays, const StoredArray* chosen, Request& request) {
  Candidates candidates;
  for (const StoredArray& array : arrays) {
    // Counts such as numTrainImages, and NORB's files of poses, are neither examples nor labels.
    const bool aside = (element_count(array.dims) == 1 && !named_as_labels(array)) ||
                       array.short_name().find("-info.") != std::string::npos;
    if (!aside) candidates.push_back(&array);
  }
  if (chosen == nullptr) chosen = choose_examples(candidates);
  if (chosen == nullptr) {
    const bool one_file = std::ranges::count(arrays, arrays[0].file, &StoredArray::file) == std::ssize(arrays);
    fail(one_file ? arrays[0].file.string() : arrays[0].file.parent_path().string(),
         ": cannot tell the examples among ", listed(arrays), "; name them with ", Setting{"path", "FILE:VARIABLE"},
         ", and their labels with ", Setting{"labels", "FILE:VARIABLE"});
  }

  std::string doubt;
  const StoredArray* labels = request.seeks_labels() ? choose_labels(candidates, *chosen, doubt) : nullptr;
  if (labels != nullptr) request.labels = read_label_array(*labels);
  Part part;
  try {
    part = read_examples(*chosen, request);
  } catch (const Error& error) {
    if (candidates.size() <= 1 || request.labels) throw;
    fail(error.what(), "; FILE:VARIABLE picks among ", listed(arrays));
  }
  part.why_no_labels = doubt.empty() ? text(in_quotes(chosen->short_name()), " has no labels with it; name them with ",
                                            Setting{"labels"})
                                     : doubt;
  if (arrays.size() > 1 && !chosen->variable.empty()) {
    const std::string with_labels = labels == nullptr ? "" : ", and the labels " + in_quotes(labels->short_name());
    part.notes.insert(part.notes.begin(), text("The examples are ", in_quotes(chosen->variable), with_labels, "."));
  }
  return part;
}

}  // namespace plait::reading
