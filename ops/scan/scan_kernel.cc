#include <algorithm>
#include <cstring>

#include "plait/graph/base/machine.h"
#include "plait/graph/runtime/body_kernel.h"
#include "plait/ops/scan/scan_op.h"

namespace plait {
namespace {

/// Runs the whole loop on one tile. The body reads sequences and writes stacks in place if it can. Its other arguments
/// and results lie densely in the scratch memory, which starts with a table of all their addresses, the arguments
/// first.
class ScanRunner {
 public:
  ScanRunner(const KernelSpec& spec, const Target* target)
      : ScanRunner(ScanNode(spec.node.attributes()), spec, target) {}

  Kernel kernel() const { return {.run = *this, .scratch_bytes = scratch_bytes_, .kept_bytes = body_.kept_bytes}; }

  void operator()(const Call& call) const {
    auto** table = reinterpret_cast<std::byte**>(call.scratch);
    const int64_t rows = call.rows * rows_;
    for (size_t i = 0; i < buffers_.size(); ++i) {
      const bool is_captured = i >= states_ + sequences_ && i < arguments_;
      table[i] = is_captured ? const_cast<std::byte*>(call.in<std::byte>(i)) : call.scratch + buffers_[i].offset;
    }
    for (size_t i = 0; i < states_; ++i) std::memcpy(table[i], call.inputs[i], rows * buffers_[i].row_bytes);

    Call inner{.inputs = reinterpret_cast<const void* const*>(table),
               .outputs = reinterpret_cast<void* const*>(table + arguments_),
               .rows = rows,
               .first_row = call.first_row * rows_,
               .batch = call.batch * rows_,
               .kept = call.kept,
               .team = call.team};
    for (int64_t count = 0; count < length_; ++count) {
      const int64_t time = reverse_ ? length_ - 1 - count : count;
      for (size_t i = states_; i < states_ + sequences_; ++i) {
        const int64_t bytes = buffers_[i].row_bytes;
        const std::byte* const position = call.in<std::byte>(i) + time * bytes;
        if (is_in_place(i)) {
          table[i] = const_cast<std::byte*>(position);
        } else {
          copy_rows(rows, bytes, position, length_ * bytes, table[i], bytes);
        }
      }
      const auto position_in = [&](const Output& stack) {
        return static_cast<std::byte*>(call.outputs[stack.position]) + time * buffers_[stack.buffer].row_bytes;
      };
      for (const Output& stack : stacks_) {
        if (is_in_place(stack.buffer)) table[stack.buffer] = position_in(stack);
      }
      inner.first_tile = call.first_tile && count == 0;
      inner.last_tile = call.last_tile && count + 1 == length_;
      // The noise follows the position and not the count, so that the backward loop draws the same.
      inner.random = call.random.fork(time);
      body_.run(inner);
      for (const Output& stack : stacks_) {
        const int64_t bytes = buffers_[stack.buffer].row_bytes;
        if (!is_in_place(stack.buffer))
          copy_rows(rows, bytes, table[stack.buffer], bytes, position_in(stack), length_ * bytes);
      }
      for (size_t i = 0; i < states_; ++i) std::swap(table[i], table[arguments_ + i]);
    }
    for (const Output& last : last_states_) {
      std::memcpy(call.outputs[last.position], table[last.buffer], rows * buffers_[last.buffer].row_bytes);
    }
  }

 private:
  struct Buffer {
    int64_t offset;
    int64_t row_bytes;
  };

  struct Output {
    size_t position;  ///< Its place in `Call::outputs`.
    size_t buffer;
  };

  ScanRunner(const ScanNode& scan, const KernelSpec& spec, const Target* target)
      : states_(scan.states),
        sequences_(scan.sequences),
        arguments_(scan.body.arguments().size()),
        length_(scan.length),
        rows_(scan.rows),
        reverse_(scan.reverse) {
    std::vector<Value> values = scan.body.arguments();
    values.insert(values.end(), scan.body.results().begin(),
                  scan.body.results().begin() + static_cast<ptrdiff_t>(states_));
    const std::vector<Value> stacked = scan.stacked_nodes();
    for (size_t position = 0; position < spec.results.size(); ++position) {
      const size_t result = spec.results[position];
      if (result < states_) {
        last_states_.push_back({position, result});
        continue;
      }
      const size_t buffer = std::ranges::find(values, stacked[result - states_]) - values.begin();
      if (buffer == values.size()) values.push_back(stacked[result - states_]);
      stacks_.push_back({position, buffer});
    }

    const KernelSpec inner{.precision = spec.precision,
                           .rows = spec.rows * rows_,
                           .training = spec.training,
                           .free_threads = spec.free_threads};
    scratch_bytes_ = round_up(static_cast<int64_t>(values.size() * sizeof(void*)), kCacheLine);
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t row_bytes = values[i].shape().count() * size_of(values[i].type().dtype(spec.precision));
      buffers_.push_back({scratch_bytes_, row_bytes});
      if (i < states_ + sequences_ || i >= arguments_) scratch_bytes_ += round_up(inner.rows * row_bytes, kCacheLine);
    }
    std::vector<int64_t> spacings(values.size(), 1);
    std::fill_n(spacings.begin() + static_cast<ptrdiff_t>(states_), sequences_, length_);
    for (const Output& stack : stacks_) spacings[stack.buffer] = stack.buffer < arguments_ + states_ ? 1 : length_;
    values.erase(values.begin(), values.begin() + static_cast<ptrdiff_t>(arguments_));
    // Weights are repacked once for the whole loop, so the body's kernels are chosen as for that many rows.
    std::optional<Target> looped = target != nullptr ? std::optional(*target) : std::nullopt;
    if (looped) looped->batch = inner.rows * std::min<int64_t>(length_, 1024);
    body_ = body_kernel(scan.body, values, inner, looped ? &*looped : nullptr, std::move(spacings));
  }

  bool is_in_place(size_t buffer) const { return body_.spacings[buffer] > 1; }

  static void copy_rows(int64_t rows, int64_t bytes, const std::byte* from, int64_t from_stride, std::byte* to,
                        int64_t to_stride) {
    for (int64_t row = 0; row < rows; ++row) std::memcpy(to + row * to_stride, from + row * from_stride, bytes);
  }

  size_t states_;
  size_t sequences_;
  size_t arguments_;
  int64_t length_;
  int64_t rows_;
  bool reverse_;
  std::vector<Buffer> buffers_;
  std::vector<Output> stacks_;
  std::vector<Output> last_states_;
  int64_t scratch_bytes_ = 0;
  BodyKernel body_;
};

}  // namespace

Kernel scan_kernel(const KernelSpec& spec, const Target* target) { return ScanRunner(spec, target).kernel(); }

}  // namespace plait
