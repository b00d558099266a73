#pragma once

#include <span>

#include "plait/graph/model.h"

namespace plait::optim {

/// The rows that the feeds give to `loss`, or 0 if it needs none. Unlike a program's rows, they may be more than those
/// of a parameter that has a batch axis.
int64_t count_rows(const Model& model, const Value& loss, const Feeds& feeds);

/// Shards the feeds' `rows` rows among the ranks, unless some feed is sharded already.
Feeds spread_feeds(const Graph& graph, Feeds feeds, int64_t rows, const Execution& execution);

/// Copies the listed rows, out of `all_rows`. Feeds that have no rows are passed on whole.
Feeds take_rows(const Graph& graph, const Feeds& feeds, int64_t all_rows, std::span<const int64_t> rows);

}  // namespace plait::optim
