#pragma once

#include <gmock/gmock.h>

#include "plait/models/models.h"

namespace plait::test {

/// Fashion-MNIST at 14x14: 1,500 rows to train on and 500 to test.
const Dataset& small_fashion();

/// Two classes of 16x16 colour images: reddish horizontal stripes, and bluish vertical ones.
Dataset striped_images(int64_t rows);

/// Three well separated classes in a table whose columns have unlike scales. It has no test part.
Dataset blob_table();

/// The line "one two three four" 50 times. It takes up to three bytes to tell the next.
Dataset counting_text();

Tensor normal_tensor(const Dims& dims, uint64_t seed = 1);

double largest_difference(const Tensor& a, const Tensor& b);

/// One thread, since these models are too small to share.
Session test_session();

/// Runs a registered recipe, or "train".
Result run_named(const std::string& name, const Dataset& data, const Settings& settings,
                 const Session& session = test_session());

/// Runs `train` on a model as if it had been read from a file.
Result train_saved(const Model& model, const Dataset& data, Settings settings);

/// Three ranks must end with the same bits as one another, and within rounding with one process's figures and
/// weights.
void expect_same_on_workers(const Recipe& recipe, const Dataset& data, const Settings& settings);

/// A saved model's named output for raw examples.
Tensor output_of(const Model& model, const std::string& name, const Tensor& x);

const Picture& picture_of(const Result& result, const std::string& name);

inline auto fails_with(const std::string& words) {
  return testing::ThrowsMessage<Error>(
      testing::AllOf(testing::HasSubstr(words), testing::Not(testing::HasSubstr("\n"))));
}

}  // namespace plait::test
