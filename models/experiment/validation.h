#pragma once

#include "plait/graph/base/random.h"
#include "plait/models/experiment/split.h"

namespace plait {

// Both divisions are stratified: each class, or each range of a regression's first target, gives its share of the rows.
// The rows keep their order, and no class gives up its last row.

/// Moves a `share` of the training rows, and at least one, to the validation part, as far as they can be spared.
Split with_validation_rows(Split data, double share, Random random);

/// Deals the training rows into `folds` parts. Part number `fold`, from 0, becomes the test part in place of any other.
Split with_fold_as_test(Split data, int64_t fold, int64_t folds, Random random);

}  // namespace plait
