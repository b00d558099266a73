#include <limits>

#include "plait/ops/noise/noise.h"

namespace plait {
namespace {

/// Rounding a double could give 1, so this takes only as many bits as T holds.
template <class T>
T uniform_sample(Random random, int64_t position) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  return static_cast<T>(random.bits(position) >> (64 - kDigits)) / static_cast<T>(uint64_t{1} << kDigits);
}

/// Each element is a function of the node's "stream" and of its own position in the whole batch.
class Sampler : public Op {
 public:
  explicit Sampler(bool normal) : Op(normal ? "random_normal" : "random_uniform"), normal_(normal) {}

  Value sample_like(const Arg& x) const {
    const Composite composite(name() + "_like", x);
    return apply(*this, x, {}, {{"stream", x.graph().unused_stream()}});
  }

  Type infer(const Application& application) const override {
    application.expect_real_inputs(1);
    if (application.attributes.get<int64_t>("stream") < 0) fail("the stream must not be negative");
    return application.inputs[0].type();
  }

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }
  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }
  bool is_random() const override { return true; }

  double flops(const Value& node, int64_t batch_size) const override {
    return (normal_ ? 400 : 40) * Op::flops(node, batch_size);
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const Shape& shape = spec.node.shape();
    const auto stream = spec.node.attributes().get<int64_t>("stream");
    Kernel kernel = real_kernel(spec, [shape, stream, normal = normal_]<class T>(const Call& call, T) {
      const Random random = call.random.fork(stream);
      const int64_t first = shape.has_rows() ? call.first_row * shape.count() : 0;
      const auto [begin, end] = call.share(shape.count(call.rows));
      for (int64_t i = begin; i < end; ++i) {
        call.out<T>()[i] = normal ? static_cast<T>(random.normal(first + i)) : uniform_sample<T>(random, first + i);
      }
    });
    kernel.divisible = true;
    return kernel;
  }

 private:
  bool normal_;
};

const Sampler kRandomUniform(false);
const Sampler kRandomNormal(true);

}  // namespace

Value random_uniform_like(const Arg& x) { return kRandomUniform.sample_like(x); }
Value random_normal_like(const Arg& x) { return kRandomNormal.sample_like(x); }

}  // namespace plait
