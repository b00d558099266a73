#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "plait/graph/base/error.h"
#include "plait/graph/base/random.h"
#include "plait/graph/tensor.h"

namespace plait {

/// Draws float64 numbers that float32 holds exactly, so that both precisions start from the same ones.
inline Tensor uniform_tensor(const Dims& dims, Random random, double low = -1, double high = 1) {
  Tensor tensor(dims, DType::float64);
  uint64_t position = 0;
  for (double& element : tensor.span<double>()) {
    element = static_cast<float>(low + (high - low) * random.uniform(position++));
  }
  return tensor;
}

/// Draws whole numbers from `low` up to, but not including, `high`.
inline Tensor integer_tensor(const Dims& dims, Random random, int64_t low, int64_t high) {
  Tensor tensor(dims, DType::int64);
  uint64_t position = 0;
  for (int64_t& element : tensor.span<int64_t>()) element = low + random.below(high - low, position++);
  return tensor;
}

inline std::vector<double> elements_of(const Tensor& tensor) {
  const Tensor doubles = tensor.to(DType::float64);
  return {doubles.data<double>(), doubles.data<double>() + doubles.size()};
}

/// Whether no element is off by more than `tolerance` times the largest expected one. NaN and infinities must match
/// exactly. Where all of a result may cancel, pass the size of its terms as `min_scale`.
inline testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double tolerance,
                                      double min_scale = 0) {
  if (actual.dims() != expected.dims())
    return testing::AssertionFailure() << actual << " is not shaped like " << expected;
  const std::vector<double> got = elements_of(actual);
  const std::vector<double> wanted = elements_of(expected);
  double scale = min_scale;
  for (const double element : wanted) scale = std::isfinite(element) ? std::max(scale, std::abs(element)) : scale;
  for (size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    if (same || std::abs(got[i] - wanted[i]) <= tolerance * scale) continue;
    return testing::AssertionFailure() << "element " << i << " of " << to_string(actual.dims()) << " is " << got[i]
                                       << " and not " << wanted[i] << ", off by "
                                       << std::abs(got[i] - wanted[i]) / scale;
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult agree(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                                      double tolerance, double min_scale = 0) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the numbers of tensors differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    if (auto result = agree(actual[i], expected[i], tolerance, min_scale); !result)
      return result << ", in tensor " << i;
  }
  return testing::AssertionSuccess();
}

/// The relative error that rounding may cause in a short computation.
inline double rounding_of(DType precision) { return precision == DType::float32 ? 2e-5 : 1e-12; }

/// Whether `action` throws an Error whose message holds `part`.
template <class Action>
testing::AssertionResult refuses(const Action& action, std::string_view part) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is \"" << error.what() << "\", without \"" << part << '"';
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace plait

/// Expects an Error whose message holds `part`.
#define EXPECT_REFUSED(statement, part) EXPECT_TRUE(::plait::refuses([&] { statement; }, part))

/// Expects an Error that starts with this very line, followed by `start`.
#define EXPECT_BLAMED(statement, start) EXPECT_REFUSED(statement, ::plait::text("_test.cc:", __LINE__, ": ", start))
