#pragma once

#include "plait/models/recipes/train/regime.h"
#include "plait/models/signature.h"

namespace plait {

// Each of these trains one kind of network on raw examples, reports its scores, and returns a model of raw examples.

Model train_signature(const Regime& regime, const Split& raw, const Signature& signature);

/// `raw` with its labels numbered as the classes of `saved` are, if it has no others.
Split with_classes_of(const Model& saved, Split raw);
/// Trains a copy of `saved`, which gets a new head if the labels are not its own.
Model train_further(const Regime& regime, const Split& raw, const Model& saved);

/// Trains the default network for tables and other flat rows.
Model train_table_net(const Regime& regime, const Split& raw);

/// Whether the examples are pictures or sequences that are large enough for `train_conv_net`.
bool suits_conv_net(const Split& raw);
/// Trains the default network for pictures and sequences.
Model train_conv_net(const Regime& regime, const Split& raw);

}  // namespace plait
