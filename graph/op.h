#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/graph/graph.h"
#include "plait/graph/kernel.h"
#include "plait/graph/target.h"

namespace plait {

/// How an op treats the rows of the batch, which decides whether it can run tile by tile.
enum class BatchRule {
  row_wise,    ///< Row i of the output needs only row i of the inputs that have rows.
  summed,      ///< The output has no rows, and is the sum of what each tile of rows gives.
  whole,       ///< All rows are needed at once. Always right, and the slowest.
  batch_free,  ///< Neither the inputs nor the output follow the batch. Ops need not say so: see `batch_rule_of`.
};

/// What a shape rule is given. The attributes may come from a file, so the rule checks all that its kernel relies on.
struct Application {
  const std::vector<Value>& inputs;
  const Attributes& attributes;

  void expect_inputs(size_t count) const;
  /// Also that all are real.
  void expect_real_inputs(size_t count) const;
};

/// The numbers of rows below which a tile makes a kernel slow.
struct TileRows {
  int64_t within_cache = 1;  ///< A tile gets as many of these as fit the cache.
  int64_t beyond_cache = 1;  ///< A tile gets these even if it then leaves the cache.
};

/// Where a part of an array starts, if it is narrower than the array along just one axis.
struct PartStart {
  int axis = 0;
  int64_t begin = 0;
};

/// One kind of node. An op has no state of its own: what differs between nodes is in their attributes.
/// Constructing one registers it under its name, by which files refer to it; so define each as a global constant.
class Op {
 public:
  explicit Op(std::string name);
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op();

  const std::string& name() const { return name_; }

  /// The type of the output. For a mistake it calls `fail`, and the graph adds the caller's line and the op's name.
  virtual Type infer(const Application& application) const = 0;

  /// The gradient for `node.input(index)`, built from ordinary ops, given the gradient `upstream` for `node`.
  /// It may keep the axes that the input was broadcast along. A null Value means zero.
  virtual Value gradient(const Value& node, const Value& upstream, size_t index) const = 0;

  /// The gradients for all the `needed` inputs at once, given one upstream gradient for each result. Some of those may
  /// be empty, for zero. An op overrides this in place of `gradient` if it has several results, or if its inputs'
  /// gradients share their work.
  virtual std::vector<Value> gradients(const Value& node, const std::vector<Value>& upstreams,
                                       const std::vector<bool>& needed) const;

  /// A function that adds up several nodes of this op with less work than `+` would take, if the op has one.
  using Adder = Value (*)(const std::vector<Value>& terms);
  virtual Adder adder() const { return nullptr; }

  /// This is asked only when some input or the output has rows, and the batch is on no other axis of any of them.
  virtual BatchRule batch_rule(const Value& /*node*/) const { return BatchRule::whole; }

  /// The reference kernel. Every op has one, except views, elementwise ops and the values that a program is given.
  virtual Kernel kernel(const KernelSpec& spec) const;

  /// The kernels that apply to this node and target, with their costs. The reference kernel is used if there are none,
  /// and under `Execution::plain`.
  virtual std::vector<KernelCandidate> candidates(const KernelSpec& /*spec*/, const Target& /*target*/) const {
    return {};
  }

  /// Whether the output is the first input's memory, unchanged.
  virtual bool is_view() const { return false; }

  /// Whether every kernel of the op stays right if its output takes the memory of this input, which has its size.
  virtual bool may_overwrite(const Value& /*node*/, size_t /*input*/) const { return false; }

  /// If the output is a copy of a part of the first input, this says which. A fused loop reads that part where it lies.
  virtual std::optional<PartStart> copied_part(const Value& /*node*/) const { return {}; }

  /// If the output is the inputs side by side, this says along which axis. A fused loop writes each into its place.
  virtual std::optional<int> joined_axis(const Value& /*node*/) const { return {}; }

  /// Whether the output depends on `Call::random` or `Call::first_row`. Where rows are spread among ranks, only such
  /// an op is told their places in the whole batch.
  virtual bool is_random() const { return false; }

  /// An op whose kernel has a large cost for each call asks for tiles with enough rows to pay for it.
  virtual TileRows wanted_tile_rows(const Value& /*node*/) const { return {}; }

  /// The floating-point operations of a dense computation of the node, for sharing out work and for profiles.
  virtual double flops(const Value& node, int64_t batch_size) const;

 private:
  std::string name_;
};

class ElementwiseOp;

/// What rewrite rules may assume about an elementwise op of one input, so that none needs to know it by name.
struct ElementwiseTraits {
  /// Whether a larger input never gives a smaller output. Such an op commutes with taking a maximum.
  bool nondecreasing = false;
  /// The op that computes the gradient as `backward(upstream, output)`, if there is one.
  const ElementwiseOp* backward = nullptr;
};

/// An op that maps real elements one by one, with broadcasting. Neighbouring ones are fused into one loop.
class ElementwiseOp : public Op {
 public:
  using Gradient = Value (*)(const Value& node, const Value& upstream, size_t index);
  static constexpr size_t kMaxOperands = 3;

  /// `loops` is called when a program is compiled, and may choose code for the CPU. A null `gradient` means zero.
  ElementwiseOp(std::string name, size_t arity, Loops (*loops)(), Gradient gradient, ElementwiseTraits traits = {});

  Type infer(const Application& application) const override;
  Value gradient(const Value& node, const Value& upstream, size_t index) const override;
  BatchRule batch_rule(const Value& node) const override;

  Loop loop(DType precision) const;
  const ElementwiseTraits& traits() const { return traits_; }

 private:
  size_t arity_;
  Loops (*loops_)();
  Gradient gradient_;
  ElementwiseTraits traits_;
};

bool is_elementwise(const Value& node);

/// The traits of a node's op. An op that is not elementwise has none of them.
ElementwiseTraits traits_of(const Value& node);

/// The loops of an elementwise op from a plain formula: `scalar_loops<1, [](auto x) { return x * x * x; }>`.
template <size_t Arity, auto Formula>
Loops scalar_loops() {
  constexpr auto loop = []<class T, size_t... Index>(T, std::index_sequence<Index...>) -> Loop {
    return [](const LoopOperand* operands, void* output, const LoopSize& size) {
      for (int64_t row = 0; row < size.rows; ++row) {
        const T* const from[] = {static_cast<const T*>(operands[Index].data) + row * operands[Index].row_stride...};
        T* const to = static_cast<T*>(output) + row * size.output_stride;
        for (int64_t i = 0; i < size.count; ++i) {
          to[i] = static_cast<T>(Formula(from[Index][i & operands[Index].position_mask]...));
        }
      }
    };
  };
  return {loop(float{}, std::make_index_sequence<Arity>()), loop(double{}, std::make_index_sequence<Arity>())};
}

/// Whether the node's op is random, or one in a body that it holds.
bool is_random(const Value& node);

/// The rule that the executor follows: the op's own, where the shapes allow it.
BatchRule batch_rule_of(const Value& node);

/// The registered op of that name, or null.
const Op* find_op(std::string_view name);
/// In order of their names.
std::vector<const Op*> registered_ops();

}  // namespace plait
