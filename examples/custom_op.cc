// An op of one's own, defined as plait's are. From this one definition it is differentiated, run tile by tile on all
// cores, checked, saved and loaded.

#include <plait/plait.h>

#include <cmath>
#include <iostream>

using namespace plait;

/// Running sums along each row: y[j] = x[0] + ... + x[j], or from the other end if `reversed`.
Value running_sum(const Arg& x, bool reversed = false);

class RunningSum : public Op {
 public:
  RunningSum() : Op("running_sum") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    const Value& x = application.inputs[0];
    if (x.rank() != 2 || x.shape()[1].batched) fail(x, " is not a matrix with a fixed number of columns");
    return x.type();
  }

  // x[j] is in every sum from j on, so its gradient is the running sum from the other end.
  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    return running_sum(upstream, !node.attributes().flag("reversed"));
  }

  // A row needs no other row, so the kernel is given a few at a time, in the same tile as the ops around it.
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    const Shape shape = spec.node.shape();
    const bool reversed = spec.node.attributes().flag("reversed");
    return real_kernel(spec, [=]<class T>(const Call& call, T) {
      const int64_t columns = shape.fixed(1);
      for (int64_t row = 0; row < shape[0].at(call.rows); ++row) {
        T total = 0;
        for (int64_t i = 0; i < columns; ++i) {
          const int64_t at = row * columns + (reversed ? columns - 1 - i : i);
          total += call.in<T>(0)[at];
          call.out<T>()[at] = total;
        }
      }
    });
  }
};

// Constructing the op registers it, so that model files can name it.
const RunningSum kRunningSum;

Value running_sum(const Arg& x, bool reversed) { return apply(kRunningSum, x, {}, {{"reversed", int64_t{reversed}}}); }

int main() {
  // Each target is a rising curve, whose height is the input.
  const Tensor heights({500, 1});
  const Tensor curves({500, 8});
  init::uniform(0.5, 2)(heights, Random(1));
  for (int64_t i = 0; i < curves.size(); ++i) curves.set(i, heights.at(i / 8) * std::sqrt(i % 8 + 1));

  // Sums of positive increments rise, whatever the weights.
  Graph g;
  const Value x = g.input("x", {batch, 1});
  const Value target = g.input("target", {batch, 8});
  const Value curve = running_sum(softplus(dense(tanh(dense(x, "hidden", 8)), "increments", 8)));
  g.output("curve", curve);
  g.loss(squared_error(curve, target));

  const Model model(g);
  const Feeds feeds = {{x, heights}, {target, curves}};
  const GradientCheck check = check_gradient(model, feeds, {.order = 2});
  const Summary summary = minimize(model, feeds, Lbfgs{.iterations = 200});

  save(model, "curves.plait");
  const Model loaded = load("curves.plait");
  const bool same = loaded.eval(loaded.graph()["curve"], feeds) == model.eval(curve, feeds);

  std::cout << check << '\n' << summary << "\nthe loaded model " << (same ? "agrees" : "differs") << '\n';
  return check.relative_error < 1e-9 && summary.loss < 1e-3 && same ? 0 : 1;
}
