#pragma once

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/frontends/data/stream.h"

namespace plait::cli {

/// --data and the options that say how to read it; for `Parts::both`, also the options of a separate test part.
/// `fallback` names the data that is used without --data.
OptionGroup data_options(Parts parts, const std::string& fallback = "Fashion-MNIST");

/// --classes, --pixel-range and --pixel-max, which state what a model may not record.
std::vector<OptionSpec> meaning_options();
/// The DataOptions that those three set.
DataOptions stated_meaning(const Arguments& arguments);

/// --part, for the commands that use a model on some of the data's rows.
OptionSpec part_option();

/// The data that a call asks for. The constructor checks the options, and reads nothing.
struct DataSource {
  /// `operand` is a path that was given without --data, if any.
  explicit DataSource(const Arguments& arguments, const std::string& operand = "");

  /// Reads `path`, or Fashion-MNIST if that is empty. With a schema, the data is fitted to that model.
  Dataset read(const std::optional<Schema>& schema = std::nullopt) const;

  /// Reads the rows that --part chooses for a model, and says which they are and how they were understood.
  Dataset read_part(const Schema& schema, LabelUse label_use, const Arguments& arguments) const;

  /// Passes on those rows a batch at a time, without labels, and with the columns that --keep names.
  void stream_part(const Schema& schema, const Arguments& arguments, const std::function<void(Batch)>& use) const;

  std::string path;
  DataOptions options;
};

/// Says which data is used and how it was understood, unless --quiet is given. Assumptions are printed even then.
void print_data_notes(const Dataset& data, const Arguments& arguments);

}  // namespace plait::cli
