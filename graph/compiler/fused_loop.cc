#include "plait/graph/compiler/fused_loop.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/base/vectors.h"
#include "plait/graph/compiler/compound_loop.h"
#include "plait/graph/compiler/loop_layout.h"
#include "plait/graph/compiler/memory_plan.h"

namespace plait {
namespace {

/// Where an instruction finds a block of a value.
struct Place {
  enum class Form : uint8_t {
    dense,    // It lies in an operand, all in one piece.
    strided,  // It lies in an operand, as rows that are apart or are all the same row.
    scalar,   // It is one number, of which the scratch memory holds a vector.
    per_row,  // It has one number for each row, of which the scratch memory holds a vector each.
    packed,   // It is copied between an operand and the scratch memory, where it is dense.
    local,    // It is a result that never leaves the scratch memory.
  };

  bool is_in_operand() const { return form == Form::dense || form == Form::strided; }
  /// Whether a loop can take the whole block as one row.
  bool is_flat() const { return form != Form::strided && form != Form::per_row; }

  Form form = Form::local;
  size_t operand = 0;
  LoopLayout::Walk walk;
  int64_t scratch_offset = 0;
};

/// A block is some positions along one axis of the layout, the *block axis*, with all of the faster axes.
template <class T>
class LoopRunner {
 public:
  LoopRunner(const FusedLoop& loop, int64_t rows) : inputs_(loop.inputs.size()) {
    std::vector<FusedLoop::Window> windows = loop.inputs;
    for (const FusedLoop::Instruction& instruction : loop.instructions) {
      if (instruction.output) windows.push_back(*instruction.output);
    }
    LoopLayout layout(loop.shape, windows);
    sizes_ = std::move(layout.sizes);
    choose_blocks(tuning::kLoopBlockBytes / kSize, rows);
    reserve(static_cast<int64_t>((inputs_ + loop.instructions.size()) * sizeof(Cursor)));
    for (size_t i = 0; i < windows.size(); ++i) place_window(windows[i].operand, std::move(layout.walks[i]), rows);
    windows_ = windows.size();
    last_operand_ = std::ranges::max(windows, {}, &FusedLoop::Window::operand).operand;
    write_code(loop, rows);
  }

  int64_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(const Call& call) const {
    const int64_t length = sizes_[axis_].at(call.rows);
    for (auto [begin, end] = call.share(lines_.at(call.rows) * length, unit_); begin < end;) {
      const int64_t line = begin < length ? 0 : begin / length;
      const int64_t first = begin - line * length;
      const int64_t count = std::min(length - first, end - begin);
      aim(call, line, first);
      for (int64_t done = 0; done < count; done += block_) run_block(call, std::min(block_, count - done), done == 0);
      begin += count;
    }
  }

 private:
  using Form = Place::Form;

  static constexpr int64_t kSize = sizeof(T);
  static constexpr int64_t kLine = kCacheLine / kSize;

  /// The state of a place during a call. The scratch memory starts with one for each place.
  struct Cursor {
    T* block;
    T* in_operand;
    int64_t position_mask;
    int64_t stride;  // Along the block axis, in the operand.
    int64_t row_stride;
  };

  struct Code {
    Loop loop;
    std::vector<size_t> operands;  // These and the result are places.
    size_t result;
    bool is_flat;
  };

  int64_t reserve(int64_t bytes) { return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, kCacheLine)); }

  void choose_blocks(int64_t elements, int64_t rows) {
    // A block of more than two axes needs copies, which pay only if it would otherwise be very small.
    while (axis_ + 1 < sizes_.size() && (width_ * sizes_[axis_]).at(rows) * (axis_ == 0 ? 2 : 8) <= elements) {
      width_ = width_ * sizes_[axis_++];
    }
    for (size_t outer = axis_ + 1; outer < sizes_.size(); ++outer) lines_ = lines_ * sizes_[outer];
    unit_ = kLine / std::gcd(width_.factor, kLine);
    block_ = elements / std::max<int64_t>(width_.at(rows), 1);
    if (block_ > unit_) block_ -= block_ % unit_;
    block_ = std::min(block_, sizes_[axis_].at(rows));
  }

  Form form_for(const std::vector<ElementCount>& strides, int64_t rows) const {
    bool is_dense = true;
    bool is_constant = true;
    ElementCount dense_stride{1};
    for (size_t axis = 0; axis <= axis_; ++axis) {
      is_dense = is_dense && strides[axis] == dense_stride;
      is_constant = is_constant && strides[axis].factor == 0;
      dense_stride = dense_stride * sizes_[axis];
    }
    if (is_dense || is_constant) return is_dense ? Form::dense : Form::scalar;
    if (axis_ != 1) return Form::packed;
    // Short rows that end within a vector would waste lanes in every instruction that goes row by row. A copy pays only
    // for a broadcast, since that of a slice would waste as many.
    const int64_t row_bytes = width_.at(rows) * kSize;
    const bool is_ragged = row_bytes % (host_vector_lanes() * size_of(DType::float32)) != 0;
    const bool is_broadcast = strides[0].factor == 0 || strides[1].factor == 0;
    if (is_ragged && is_broadcast && row_bytes < tuning::kMinRaggedRowBytes) return Form::packed;
    if (strides[0].factor == 0) return Form::per_row;
    // One copy of a repeated row serves all blocks.
    const bool pays_to_repeat =
        strides[1].factor == 0 && row_bytes <= tuning::kMaxRepeatedRowBytes && sizes_[1].at(rows) > 2 * block_;
    return strides[0] == ElementCount{1} && !pays_to_repeat ? Form::strided : Form::packed;
  }

  void place_window(size_t operand, LoopLayout::Walk walk, int64_t rows) {
    const Form form = form_for(walk.strides, rows);
    Place& place = places_.emplace_back(Place{form, operand, std::move(walk)});
    if (form == Form::scalar) place.scratch_offset = reserve(kCacheLine);
    if (form == Form::per_row) place.scratch_offset = reserve(block_ * kCacheLine);
    if (form == Form::packed) place.scratch_offset = reserve((block_ * width_.at(rows) + kLine) * kSize);
  }

  /// Gives places to the local results, after those of the windows, and lists each instruction's.
  void write_code(const FusedLoop& loop, int64_t rows) {
    std::vector<Lifetime> lifetimes;
    for (const FusedLoop::Instruction& instruction : loop.instructions) {
      const int now = static_cast<int>(lifetimes.size());
      for (const size_t operand : instruction.operands) {
        if (operand >= inputs_) lifetimes[operand - inputs_].last = now;
      }
      lifetimes.push_back({instruction.output ? 0 : block_ * width_.at(rows) * kSize, now, now});
    }
    const MemoryPlan locals = plan_memory(lifetimes);
    const int64_t start = reserve(locals.bytes);

    size_t outputs = 0;
    for (const FusedLoop::Instruction& instruction : loop.instructions) {
      Code code{.loop = sizeof(T) == sizeof(float) ? instruction.loops.float32 : instruction.loops.float64,
                .result = instruction.output ? inputs_ + outputs++ : places_.size()};
      if (!instruction.output) places_.push_back({.scratch_offset = start + locals.offsets[code_.size()]});
      code.is_flat = places_[code.result].is_flat();
      for (const size_t operand : instruction.operands) {
        code.operands.push_back(operand < inputs_ ? operand : code_[operand - inputs_].result);
        code.is_flat = code.is_flat && places_[code.operands.back()].is_flat();
      }
      code_.push_back(std::move(code));
    }
  }

  /// Points the cursors at the position `first` of the block axis. `line` counts through the slower axes.
  void aim(const Call& call, int64_t line, int64_t first) const {
    auto* cursors = reinterpret_cast<Cursor*>(call.scratch);
    const int64_t width = width_.at(call.rows);
    for (size_t i = 0; const Place& place : places_) {
      Cursor& cursor = cursors[i++];
      cursor.block = reinterpret_cast<T*>(call.scratch + place.scratch_offset);
      cursor.position_mask = -1;
      cursor.row_stride = width;
      if (place.form == Form::local) continue;
      cursor.stride = place.walk.strides[axis_].at(call.rows);
      T* operand = place.operand == last_operand_ ? call.out<T>() : const_cast<T*>(call.in<T>(place.operand));
      cursor.in_operand = operand + place.walk.offset.at(call.rows) + first * cursor.stride;
      if (place.form == Form::strided) cursor.row_stride = cursor.stride;
      if (place.form != Form::scalar && place.form != Form::per_row) continue;
      cursor.position_mask = 0;
      cursor.row_stride = place.form == Form::per_row ? kLine : 0;
    }
    for (size_t axis = axis_ + 1; line > 0; ++axis) {
      const int64_t size = sizes_[axis].at(call.rows);
      for (size_t i = 0; i < windows_; ++i) {
        cursors[i].in_operand += line % size * places_[i].walk.strides[axis].at(call.rows);
      }
      line /= size;
    }
  }

  /// Computes `count` positions of the block axis, and moves the cursors past them.
  void run_block(const Call& call, int64_t count, bool is_first) const {
    auto* cursors = reinterpret_cast<Cursor*>(call.scratch);
    const int64_t width = width_.at(call.rows);
    for (size_t i = 0; i < windows_; ++i) {
      if (places_[i].is_in_operand()) {
        cursors[i].block = cursors[i].in_operand;
      } else if (i < inputs_ && (is_first || cursors[i].stride != 0)) {
        fetch(places_[i], cursors[i], count, call.rows);
      }
    }
    LoopOperand operands[CompoundLoop::kMaxOperands];
    for (const Code& code : code_) {
      for (size_t i = 0; const size_t operand : code.operands) {
        const Cursor& cursor = cursors[operand];
        operands[i++] = {cursor.block, cursor.position_mask, cursor.row_stride};
      }
      const Cursor& result = cursors[code.result];
      code.loop(operands, result.block,
                code.is_flat ? LoopSize(count * width) : LoopSize(width, count, result.row_stride));
    }
    for (size_t i = 0; i < windows_; ++i) {
      if (i >= inputs_ && !places_[i].is_in_operand()) unpack(places_[i], cursors[i], count, call.rows);
      cursors[i].in_operand += count * cursors[i].stride;
    }
  }

  void fetch(const Place& place, const Cursor& cursor, int64_t count, int64_t rows) const {
    if (place.form == Form::packed) {
      pack(place, axis_, count, rows, cursor.in_operand, cursor.block);
    } else {
      spread(cursor.in_operand, cursor.stride, place.form == Form::scalar ? 1 : count, kLine, cursor.block);
    }
  }

  /// Repeats each of `count` numbers `times` times. It writes whole cache lines, so it may go one past the end.
  static void spread(const T* from, int64_t stride, int64_t count, int64_t times, T* to) {
    for (int64_t i = 0; i < count; ++i) {
      const T number = from[i * stride];
      for (int64_t done = 0; done < times; done += kLine) std::fill_n(to + i * times + done, kLine, number);
    }
  }

  /// Copies `count` positions of an axis, with all of the faster axes, into dense memory. Returns the end of the copy.
  T* pack(const Place& place, size_t axis, int64_t count, int64_t rows, const T* from, T* to) const {
    const int64_t stride = place.walk.strides[axis].at(rows);
    if (axis == 0) {
      if (stride == 1) return std::copy_n(from, count, to);
      for (int64_t i = 0; i < count; ++i) to[i] = from[i * stride];
      return to + count;
    }
    const int64_t inner = sizes_[axis - 1].at(rows);
    if (stride == 0) {
      const int64_t run = pack(place, axis - 1, inner, rows, from, to) - to;
      for (int64_t done = 1; done < count; done *= 2) {
        std::copy_n(to, std::min(done, count - done) * run, to + done * run);
      }
      return to + count * run;
    }
    if (axis > 1) {
      for (int64_t i = 0; i < count; ++i) to = pack(place, axis - 1, inner, rows, from + i * stride, to);
      return to;
    }
    const int64_t inner_stride = place.walk.strides[0].at(rows);
    if (inner_stride == 0) {
      spread(from, stride, count, inner, to);
    } else {
      LoopNest{{count, stride, inner}, {inner, inner_stride, 1}}.copy(dtype_of<T>, from, to);
    }
    return to + count * inner;
  }

  void unpack(const Place& place, const Cursor& cursor, int64_t count, int64_t rows) const {
    LoopNest nest;
    int64_t dense_stride = width_.at(rows);
    nest.push({count, dense_stride, cursor.stride});
    for (size_t axis = axis_; axis-- > 0;) {
      dense_stride /= sizes_[axis].at(rows);
      nest.push({sizes_[axis].at(rows), dense_stride, place.walk.strides[axis].at(rows)});
    }
    nest.copy(dtype_of<T>, cursor.block, cursor.in_operand);
  }

  std::vector<ElementCount> sizes_;
  size_t axis_ = 0;
  ElementCount width_{1};      // The elements at one position of the block axis.
  ElementCount lines_{1};      // The positions of the slower axes.
  int64_t block_ = 1;          // The positions of the block axis in one block.
  int64_t unit_ = 1;           // This many of them fill whole cache lines.
  std::vector<Place> places_;  // The inputs come first, then the outputs, and then the local results.
  size_t inputs_;
  size_t windows_ = 0;
  size_t last_operand_ = 0;
  std::vector<Code> code_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Kernel FusedLoop::kernel(DType precision, int64_t rows) const {
  return visit_real(precision, [&]<class T>(T) {
    const LoopRunner<T> runner(*this, rows);
    return Kernel{.run = runner, .scratch_bytes = runner.scratch_bytes(), .divisible = true};
  });
}

bool FusedLoop::may_overwrite(size_t written, size_t read) const {
  // A batch of 1 could not tell `batch` from 1.
  const auto is_dense = [&](const Window& window) { return window.whole.count(2) == shape.count(2); };
  bool is_written = false;
  for (const Instruction& instruction : instructions) {
    for (const size_t operand : instruction.operands) {
      if (operand >= inputs.size() || inputs[operand].operand != read) continue;
      if (is_written || !is_dense(inputs[operand])) return false;
    }
    if (!instruction.output || instruction.output->operand != written) continue;
    if (!is_dense(*instruction.output)) return false;
    is_written = true;
  }
  return true;
}

Kernel unfused_kernel(const KernelSpec& spec) {
  const Shape& shape = spec.node.shape();
  FusedLoop loop{.shape = shape};
  FusedLoop::Instruction instruction{loops_of_op(spec.node.op())};
  for (const Value& input : spec.node.inputs()) {
    instruction.operands.push_back(loop.inputs.size());
    loop.inputs.push_back({loop.inputs.size(), input.shape(), input.shape()});
  }
  instruction.output = {loop.inputs.size(), shape, shape};
  loop.instructions.push_back(std::move(instruction));
  return loop.kernel(spec.precision, spec.rows);
}

Loops loops_of_op(const Op& op) {
  const auto& elementwise = dynamic_cast<const ElementwiseOp&>(op);
  return {elementwise.loop(DType::float32), elementwise.loop(DType::float64)};
}

}  // namespace plait
