#include "plait/graph/runtime/binding.h"

#include <hwy/cache_control.h>

#include <algorithm>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/ranks/shard.h"

namespace plait {
namespace {

/// Whether two lists of sizes describe the same elements in the same order, but for axes of size 1 or one being flat.
bool same_layout(Dims a, Dims b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b || (element_count(a) == element_count(b) && (a.size() <= 1 || b.size() <= 1));
}

/// The batch size that `data` has as a feed for `input`, or 0 if the input does not follow the batch.
int64_t rows_fed(const Binding::Input& input, const Tensor& data) {
  const Shape& shape = input.type.shape;
  const Dims& dims = data.dims();
  const auto batched = std::ranges::find(shape, true, &Dim::batched);
  const auto axis = static_cast<size_t>(batched - shape.begin());
  const int64_t rows = batched != shape.end() && axis < dims.size() ? dims[axis] / batched->factor : 0;
  const Dims wanted = shape.at(rows);
  bool fits = dims == wanted || (!shape.batched() && same_layout(dims, wanted));
  if (!fits && shape.has_rows() && !dims.empty() && dims[0] == wanted[0]) {
    fits = same_layout({dims.begin() + 1, dims.end()}, {wanted.begin() + 1, wanted.end()});
  }
  if (!fits) fail("the input ", input.name, " ", shape, " was fed a tensor of sizes ", to_string(dims));
  if (shape.batched() && rows == 0) fail("the input ", input.name, " was fed no rows");
  return rows;
}

}  // namespace

Feed::Feed(const Value& input, Tensor data) : name(input.name()), tensor(std::move(data)) {
  if (!input.is(input_op())) fail(input, " is not an input, so it cannot be fed");
}

void Binding::Input::read(std::span<const int64_t> listed, const Call& call, bool by_columns) const {
  const int64_t from_size = size_of(data.dtype());
  const auto copy = [&, to_size = size_of(dtype)](int64_t from, int64_t to, int64_t count) {
    data.read_as_fed(from, count, call.out<std::byte>() + to * to_size, dtype);
  };
  try {
    if ((listed.empty() && !by_columns) || row_size == 0) {
      const auto [begin, end] = call.share(row_size == 0 ? data.size() : call.rows * row_size, kCacheLine);
      copy(call.first_row * row_size + begin, begin, end - begin);
      return;
    }
    // Shuffled rows come from main memory, so each is asked for while earlier ones are being copied.
    constexpr int64_t kAhead = 4;
    const auto [begin, end] = by_columns ? std::pair(int64_t{0}, call.rows) : call.share(call.rows);
    const auto [first_column, end_column] = by_columns ? call.share(row_size) : std::pair(int64_t{0}, row_size);
    const int64_t columns = end_column - first_column;
    const int64_t prefetched = std::min<int64_t>(columns * from_size, 16 * kCacheLine);
    const auto start_of = [&, first = first_column](int64_t row) {
      return (listed.empty() ? call.first_row + row : listed[call.first_row + row]) * row_size + first;
    };
    for (int64_t row = begin - kAhead; row < end; ++row) {
      for (int64_t byte = 0; row + kAhead < end && byte < prefetched; byte += kCacheLine)
        hwy::Prefetch(data.bytes() + start_of(row + kAhead) * from_size + byte);
      if (row >= begin) copy(start_of(row), row * row_size + first_column, columns);
    }
  } catch (const Error& error) {
    fail("the input ", name, " takes integers, but ", error.what());
  }
}

Binding::Binding(const std::vector<Value>& outputs, const Model& model, bool training) {
  if (outputs.empty()) return;
  std::vector<bool> needed(outputs[0].graph().size());
  for (const Value& node : model.options().execution.plain ? ancestors(outputs) : live_ancestors(outputs, training)) {
    needed[node.id()] = true;
    follows_batch_ = follows_batch_ || node.shape().batched() || node.is(batch_size_op());
    if (node.is(parameter_op())) model.offset(node);  // Throws now for one that the model lacks.
    if (!node.shape().batched()) continue;
    if (node.is(parameter_op())) parameter_rows_ = model.options().rows;
    if (node.is(parameter_op()) || (node.is(input_op()) && !node.shape().has_rows())) fixed_by_ = text(node);
  }
  for (const Value& input : outputs[0].graph().inputs()) {
    const Shape& shape = input.shape();
    inputs_.push_back({input.name(), input.type(), input.type().dtype(model.precision()),
                       shape.has_rows() ? shape.count() : 0, needed[input.id()]});
  }
}

void Binding::bind(const Feeds& feeds) {
  release();
  rows_ = parameter_rows_;
  const Input* first_with_rows = nullptr;
  for (const bool needed : {true, false}) {
    for (Input& input : inputs_) {
      if (input.needed != needed || (!needed && (rows_ > 0 || !follows_batch_))) continue;
      const auto feed = std::ranges::find(feeds, input.name, &Feed::name);
      if (feed == feeds.end() || !feed->tensor.defined()) {
        if (needed) fail("the input ", input.name, " ", input.type.shape, " was not fed");
        continue;
      }
      if (std::ranges::count(feeds, input.name, &Feed::name) > 1) fail("the input ", input.name, " was fed twice");
      input.data = feed->tensor;
      const int64_t rows = rows_fed(input, input.data);
      if (rows == 0 || rows == rows_) continue;
      if (rows_ > 0) {
        fail("the input ", input.name, " was fed ", rows, " rows, but ",
             first_with_rows != nullptr ? first_with_rows->name : "the parameter " + fixed_by_, " has ", rows_);
      }
      rows_ = rows;
      first_with_rows = &input;
    }
  }
  if (follows_batch_ && rows_ == 0) fail("the batch size is not known: feed an input that has rows");
  keep_held_rows();
  bound_ = true;
}

void Binding::keep_held_rows() {
  const auto first = std::ranges::find_if(inputs_, [](const Input& input) { return input.data.is_spread(); });
  if (first == inputs_.end()) return;
  spread_feed_ = first->data;
  for (Input& input : inputs_) {
    Tensor& data = input.data;
    if (data.is_spread()) {
      if (input.row_size == 0 || data.rows() != rows_) {
        fail("the input ", input.name, " ", input.type.shape,
             " needs all rows at once, but they are spread among ranks");
      }
      if (!std::ranges::equal(places_of(data), places_of(spread_feed_))) {
        fail("the rows of the inputs ", first->name, " and ", input.name, " are spread among ranks in different ways");
      }
      data = data.held();
    } else if (data.defined() && input.row_size > 0 && spread_feed_.rows() == rows_) {
      data = data.reshaped({rows_, -1}).take(places_of(spread_feed_));
    }
  }
}

void Binding::release() {
  bound_ = false;
  spread_feed_ = {};
  for (Input& input : inputs_) input.data = {};
}

void Binding::check(std::span<const int64_t> listed) const {
  if (!bound_) fail("the program has no feeds: call bind first");
  if (listed.empty() || !follows_batch_) return;
  if (!fixed_by_.empty()) fail("rows cannot be picked from the feeds, because of the batch axis of ", fixed_by_);
  for (const int64_t row : listed) {
    if (row < 0 || row >= rows_) fail("the feeds have ", rows_, " rows, so no row ", row);
  }
}

size_t Binding::index_of(const std::string& name) const {
  return std::ranges::find(inputs_, name, &Input::name) - inputs_.begin();
}

}  // namespace plait
