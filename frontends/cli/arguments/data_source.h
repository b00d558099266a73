#pragma once

#include "plait/frontends/cli/arguments/arguments.h"
#include "plait/frontends/data/read.h"

namespace plait::cli {

/// --data and the options that say how to read it; for `Parts::both`, also the options of a separate test part.
/// `fallback` names the data that is used without --data.
OptionGroup data_options(Parts parts, const std::string& fallback = "Fashion-MNIST");

/// The data that a call asks for. Making one checks the options, and reads nothing.
struct DataSource {
  /// `operand` is a path that was given without --data, if any.
  explicit DataSource(const Arguments& arguments, const std::string& operand = "");

  /// Reads `path`, or Fashion-MNIST if that is empty. With a schema, the data is fitted to that model.
  Dataset read(const std::optional<Schema>& schema = std::nullopt) const;

  std::string path;
  DataOptions options;
};

/// Says which data is used and how it was understood, unless --quiet is given.
void print_data_notes(const Dataset& data, const Arguments& arguments);

}  // namespace plait::cli
