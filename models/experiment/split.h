#pragma once

#include "plait/models/compose.h"
#include "plait/models/dataset.h"

namespace plait {

/// The test rows as the user gave them.
struct TestRows {
  Examples raw;
  RowPlaces places;
};

/// The examples that a phase works on, and how they were made from raw ones.
struct Split {
  Examples train;
  Examples validation;  ///< Training rows that were set aside to choose an epoch or a sweep's trial.
  Examples test;        ///< Patches have no test rows.

  Schema schema;           ///< The schema of the raw examples.
  Tensor raw;              ///< Some raw examples, which give the sizes and the type of the final model's input.
  Formula preparation;     ///< This turns raw examples into the rows above. It is null while those are raw.
  TableEncoding encoding;  ///< What `Context::encode` learned. A network starts with its `embed`.
  TestRows given_test;     ///< The run's test rows, which neither a preparation nor a fold changes.

  /// Whether the network is built on `input`, so that a large file's rows can be prepared as it reads them.
  bool uses_input = false;
  Formula pending;  ///< The preparation that the rows above have not had, for that reason. It is null if there is none.

  /// Starts a graph, and returns its examples, fully prepared.
  Value input() const;
  /// At most so many evenly spaced training examples, fully prepared.
  Tensor sample(int64_t rows, const ModelOptions& options) const;

  int64_t classes() const { return std::ssize(schema.classes); }
  /// The sizes of one example.
  Dims example() const { return {train.x.dims().begin() + 1, train.x.dims().end()}; }
  /// The sizes [height, width, channels] of one example. Throws if the examples are not images.
  Dims image() const;

  /// The parts that have rows, each with its name: "train", "validation", "test".
  std::vector<std::pair<std::string, Examples>> parts() const;

  /// Applies `transform` to all rows, and appends it to `preparation`.
  Split prepared(const Formula& transform, const ModelOptions& options) const;

  /// Turns a model of these examples into one that takes raw examples and knows their schema.
  Model for_raw_examples(const Model& model) const;
};

}  // namespace plait
