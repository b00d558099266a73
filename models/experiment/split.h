#pragma once

#include "plait/models/compose.h"
#include "plait/models/dataset.h"

namespace plait {

/// The examples that a stage works on, and how they were made from raw ones.
struct Split {
  Examples train;
  Examples validation;  ///< Empty unless in a sweep.
  Examples test;        ///< Empty for patches.

  Schema schema;        ///< Of the raw examples.
  Tensor raw;           ///< Some raw examples.
  Formula preparation;  ///< From raw examples to these. Null while they are raw.

  int64_t classes() const { return std::ssize(schema.classes); }
  /// The sizes of one example.
  Dims example() const { return {train.x.dims().begin() + 1, train.x.dims().end()}; }
  /// `example`, which must be [height, width, channels].
  Dims image() const;

  /// The parts that have rows, each with its name: "train", "validation", "test".
  std::vector<std::pair<std::string, Examples>> parts() const;

  /// The same rows after one more step of preparation, computed now.
  Split prepared(const Formula& step, const ModelOptions& options) const;

  /// From a model of these examples, one that takes raw examples and knows their schema.
  Model for_raw_examples(const Model& model) const;
};

}  // namespace plait
