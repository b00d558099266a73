#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/graph/io/archive.h"
#include "plait/models/dataset.h"

namespace plait::cli {

/// What a run's folder remembers of its data, so that `eval` can find the test rows and knows the training rows.
class RunSource {
 public:
  /// Records the data options among `arguments`, and hashes the rows of `data`, which has been given its test part.
  RunSource(const Arguments& arguments, const Dataset& data);
  /// The record that lies beside the model of a run, if there is one.
  static std::optional<RunSource> of_model(const std::filesystem::path& model);

  const Archive& archive() const { return archive_; }

  /// `arguments` with the run's data options, except those that it has. Throws if a file of the test rows is gone.
  Arguments with_data_options(Arguments arguments) const;

  /// Whether these are the run's test rows, with the labels that they had.
  bool has_test_rows(const Examples& rows, const std::vector<std::string>& classes) const;

  /// How many of these rows, at least, equal a training row. It is 0 if new rows would do so as often by chance.
  int64_t trained_rows_among(const Examples& rows) const;

  /// Says how many test rows of `data`, from which this record was made, equal a training row. It is empty if none do.
  std::string caution_on_repeats(const Dataset& data) const;

 private:
  explicit RunSource(Archive archive) : archive_(std::move(archive)) {}

  Archive archive_;
};

}  // namespace plait::cli
