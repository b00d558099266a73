#include "plait/graph/compiler/fused_loop.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/builtins/repetition.h"
#include "plait/graph/compiler/memory_plan.h"

namespace plait {
namespace {

/// Whether two shapes have equally many elements at every batch size. A batch of 1 could not tell `batch` from 1.
bool same_count(const Shape& a, const Shape& b) { return a.count(2) == b.count(2); }

/// Where an instruction finds a value.
struct Place {
  enum class Form : uint8_t {
    array,     // An input or output of the loop's own shape.
    scalar,    // One vector of copies, in the scratch memory.
    periodic,  // Repeated in the scratch memory to one period more than a block, so that any block lies in it.
    expanded,  // Broadcast in full into the scratch memory.
    block,     // A result that lives for one block, in the scratch memory.
  };

  Form form = Form::block;
  size_t operand = 0;  // In Call::inputs, or just past them for Call::output.
  int64_t scratch_offset = 0;
  int64_t period = 0;
};

template <class T>
class LoopRunner {
 public:
  LoopRunner(const FusedLoop& loop, int64_t rows) : shape_(loop.shape) {
    for (const Shape& input : loop.inputs) place_input(input, loop.shape, rows);
    place_results(loop);
    for (const FusedLoop::Instruction& instruction : loop.instructions) {
      code_.push_back({instruction.op->loop(dtype_of<T>), instruction.operands});
    }
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }
  bool divisible() const { return std::ranges::count(places_, Place::Form::expanded, &Place::form) == 0; }

  void operator()(const Call& call) const {
    for (size_t input = 0; input < patterns_.size(); ++input) broadcast_input(call, places_[input], patterns_[input]);
    const auto [begin, end] = call.share(shape_.count(call.rows), kCacheLine);
    for (int64_t start = begin; start < end; start += kBlock) {
      const Place* result = &places_[patterns_.size()];
      for (const Code& code : code_) {
        std::array<LoopOperand, ElementwiseOp::kMaxOperands> operands;
        for (size_t i = 0; i < code.operands.size(); ++i) {
          const Place& place = places_[code.operands[i]];
          operands[i] = {address(call, place, start), place.form == Place::Form::scalar ? 0 : -1};
        }
        code.loop(operands.data(), address(call, *result++, start), std::min(kBlock, end - start));
      }
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(T);
  static constexpr int64_t kBlock = tuning::kLoopBlockBytes / kSize;

  struct Code {
    Loop loop;
    std::vector<size_t> operands;
  };

  int64_t reserve(int64_t bytes) { return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, kCacheLine)); }

  void place_input(const Shape& input, const Shape& shape, int64_t rows) {
    const Repetition& pattern = patterns_.emplace_back(input, shape);
    Place& place = places_.emplace_back(Place{Place::Form::array, operands_++});
    if (same_count(input, shape)) return;
    if (same_count(input, {})) {
      place.form = Place::Form::scalar;
      place.scratch_offset = reserve(kCacheLine);
    } else if (pattern.periodic() && !input.batched()) {
      place.form = Place::Form::periodic;
      place.period = input.count();
      place.scratch_offset = reserve(round_up(place.period + kBlock, place.period) * kSize);
    } else {
      place.form = Place::Form::expanded;
      place.scratch_offset = reserve(shape_.count(rows) * kSize);
    }
  }

  void place_results(const FusedLoop& loop) {
    const size_t first = places_.size();
    std::vector<Lifetime> lifetimes;
    for (const FusedLoop::Instruction& instruction : loop.instructions) {
      const int now = static_cast<int>(lifetimes.size());
      for (const size_t operand : instruction.operands) {
        if (operand >= first) lifetimes[operand - first].last = now;
      }
      lifetimes.push_back({instruction.is_output ? 0 : tuning::kLoopBlockBytes, now, now});
    }
    const MemoryPlan blocks = plan_memory(lifetimes);
    const int64_t start = reserve(blocks.bytes);
    for (size_t i = 0; i < lifetimes.size(); ++i) {
      places_.push_back(loop.instructions[i].is_output ? Place{Place::Form::array, operands_++}
                                                       : Place{.scratch_offset = start + blocks.offsets[i]});
    }
  }

  void broadcast_input(const Call& call, const Place& place, const Repetition& pattern) const {
    if (place.form == Place::Form::array) return;
    const T* from = call.in<T>(place.operand);
    T* to = reinterpret_cast<T*>(call.scratch + place.scratch_offset);
    if (place.form == Place::Form::scalar) {
      std::fill_n(to, kCacheLine / kSize, *from);
    } else if (place.form == Place::Form::periodic) {
      repeat(from, place.period, ceil_div(std::min(shape_.count(call.rows), place.period + kBlock), place.period), to);
    } else {
      pattern.for_each_block(call.rows, [&](int64_t small, int64_t large) {
        repeat(from + small, pattern.run(call.rows), pattern.times(call.rows), to + large);
      });
    }
  }

  static void repeat(const T* from, int64_t run, int64_t times, T* to) {
    if (run == 1) {
      std::fill_n(to, times, *from);
      return;
    }
    std::copy_n(from, run, to);
    for (int64_t done = 1; done < times; done *= 2)
      std::copy_n(to, std::min(done, times - done) * run, to + done * run);
  }

  T* address(const Call& call, const Place& place, int64_t start) const {
    if (place.form == Place::Form::array) {
      return (place.operand + 1 == operands_ ? call.out<T>() : const_cast<T*>(call.in<T>(place.operand))) + start;
    }
    T* scratch = reinterpret_cast<T*>(call.scratch + place.scratch_offset);
    if (place.form == Place::Form::periodic) return scratch + start % place.period;
    return place.form == Place::Form::expanded ? scratch + start : scratch;
  }

  Shape shape_;
  std::vector<Repetition> patterns_;  // There is one for each input.
  std::vector<Place> places_;         // The inputs' places come first, and then those of the instructions' results.
  std::vector<Code> code_;
  size_t operands_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Kernel FusedLoop::kernel(DType precision, int64_t rows) const {
  return visit_real(precision, [&]<class T>(T) {
    const LoopRunner<T> runner(*this, rows);
    return Kernel{.run = runner, .scratch_bytes = runner.scratch_bytes(), .divisible = runner.divisible()};
  });
}

bool FusedLoop::may_overwrite(size_t instruction, size_t input) const {
  return same_count(inputs[input], shape) &&
         std::none_of(instructions.begin() + static_cast<ptrdiff_t>(instruction) + 1, instructions.end(),
                      [&](const Instruction& later) { return std::ranges::count(later.operands, input) > 0; });
}

Kernel unfused_kernel(const KernelSpec& spec) {
  FusedLoop loop{.shape = spec.node.shape()};
  for (const Value& input : spec.node.inputs()) loop.inputs.push_back(input.shape());
  std::vector<size_t> operands(loop.inputs.size());
  std::iota(operands.begin(), operands.end(), 0);
  loop.instructions.push_back({dynamic_cast<const ElementwiseOp*>(&spec.node.op()), operands, true});
  return loop.kernel(spec.precision, spec.rows);
}

}  // namespace plait
