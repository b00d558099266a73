#include "plait/graph/ranks/shard.h"

#include <algorithm>

#include "plait/graph/ranks/held_rows.h"

namespace plait {
namespace {

[[noreturn]] void refuse_all_rows(const Tensor& spread) {
  fail("this needs all rows of a tensor of sizes ", to_string(spread.dims()),
       " at once, but they are spread among ranks");
}

}  // namespace

Tensor spread_from(const Tensor& held, std::vector<int64_t> places, int64_t rows) {
  const bool in_order = std::ranges::adjacent_find(places, std::greater_equal()) == places.end();
  if (std::ssize(places) != held.rows() || !in_order || (!places.empty() && (places[0] < 0 || places.back() >= rows))) {
    fail("a spread tensor needs a place for each row that it holds, ascending and below ", rows);
  }
  Dims dims = held.dims_;
  dims[0] = rows;
  Tensor whole = held.alias(held.bytes(), std::move(dims));
  whole.places_ = std::make_shared<const std::vector<int64_t>>(std::move(places));
  return whole;
}

std::span<const int64_t> places_of(const Tensor& tensor) {
  return tensor.places_ ? std::span(*tensor.places_) : std::span<const int64_t>();
}

Tensor spread_like(const Tensor& original, const Tensor& held) {
  if (!original.is_spread()) return held;
  const std::span<const int64_t> places = places_of(original);
  return spread_from(held, {places.begin(), places.end()}, original.rows());
}

Tensor Tensor::held() const {
  if (!places_) return *this;
  Dims dims = dims_;
  dims[0] = std::ssize(*places_);
  return alias(data_, std::move(dims));
}

void Tensor::refuse_spread_access() const { refuse_all_rows(*this); }

Tensor reshape_shard(const Tensor& spread, Dims dims) {
  const int64_t all_rows = dims.empty() ? 0 : dims[0];
  const int64_t pieces = all_rows / std::max<int64_t>(spread.rows(), 1);
  if (dims.empty() || all_rows != pieces * spread.rows()) refuse_all_rows(spread);
  std::vector<int64_t> places;
  for (const int64_t place : places_of(spread)) {
    for (int64_t piece = 0; piece < pieces; ++piece) places.push_back(place * pieces + piece);
  }
  dims[0] = std::ssize(places);
  return spread_from(spread.held().reshaped(std::move(dims)), std::move(places), all_rows);
}

Tensor slice_shard(const Tensor& spread, int64_t begin, int64_t end) {
  const std::span<const int64_t> all = places_of(spread);
  const auto first = std::ranges::lower_bound(all, begin);
  const auto last = std::ranges::lower_bound(all, end);
  std::vector<int64_t> places(first, last);
  for (int64_t& place : places) place -= begin;
  const Tensor held = spread.held().slice(first - all.begin(), last - all.begin());
  return spread_from(held, std::move(places), end - begin);
}

Tensor take_from_shard(const Tensor& spread, std::span<const int64_t> rows) {
  HeldRows found;
  found.find(rows, places_of(spread));
  return spread_from(spread.held().take(found.rows), std::move(found.places), std::ssize(rows));
}

}  // namespace plait
