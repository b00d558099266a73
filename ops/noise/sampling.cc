#include <limits>
#include <numbers>

#include "plait/graph/base/loop_nest.h"
#include "plait/ops/noise/noise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/noise/sampling.cc"
#include <hwy/foreach_target.h>

#include "plait/ops/kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

// Highway cannot multiply 64-bit integers. The compiler vectorizes a loop of this fixed length if the processor can.
constexpr int64_t kSamplesAtOnce = 32;

/// Rounding a double could give 1, so this takes only as many bits as T holds.
template <class T>
HWY_INLINE void draw_uniform(Random random, int64_t first, int64_t stride, T* HWY_RESTRICT samples) {
  constexpr int kDigits = std::numeric_limits<T>::digits;
  for (int64_t i = 0; i < kSamplesAtOnce; ++i) {
    const auto bits = static_cast<hwy::MakeSigned<T>>(random.bits(first + i * stride) >> (64 - kDigits));
    samples[i] = static_cast<T>(bits) / static_cast<T>(uint64_t{1} << kDigits);
  }
}

/// Gives what `Random::normal` does, but for the last bits of a double.
template <class T>
HWY_INLINE void draw_normal(Random random, int64_t first, T* HWY_RESTRICT samples) {
  const Tag<double> d;
  double sizes[kSamplesAtOnce];
  double turns[kSamplesAtOnce];
  draw_uniform(random, 2 * first, 2, sizes);
  draw_uniform(random, 2 * first + 1, 2, turns);
  for (int64_t i = 0; i < kSamplesAtOnce; i += kLanes<double>) {
    const auto radius = hn::Sqrt(hn::Mul(splat(-2.0), hn::Log(d, hn::Sub(splat(1.0), hn::LoadU(d, sizes + i)))));
    const auto angle = hn::Mul(splat(2 * std::numbers::pi), hn::LoadU(d, turns + i));
    hn::StoreU(hn::Mul(radius, hn::Cos(d, angle)), d, sizes + i);
  }
  for (int64_t i = 0; i < kSamplesAtOnce; ++i) samples[i] = static_cast<T>(sizes[i]);
}

void draw_samples(DType dtype, bool normal, Random random, int64_t first, int64_t count, void* output) {
  visit_real(dtype, [=]<class T>(T) HWY_ATTR {
    for (int64_t done = 0; done < count; done += kSamplesAtOnce) {
      T samples[kSamplesAtOnce];
      normal ? draw_normal(random, first + done, samples) : draw_uniform(random, first + done, 1, samples);
      for_each_vector<T>(std::min(kSamplesAtOnce, count - done), [&](int64_t i, auto lanes) HWY_ATTR {
        lanes.store(Whole<T>().load(samples + i), static_cast<T*>(output) + done + i);
      });
    }
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(draw_samples);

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
    return (normal_ ? 200 : 20) * Op::flops(node, batch_size);
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const auto run = [dtype = spec.precision, shape = spec.node.shape(), normal = normal_,
                      stream = spec.node.attributes().get<int64_t>("stream")](const Call& call) {
      const int64_t first = shape.has_rows() ? call.first_row * shape.count() : 0;
      const auto [begin, end] = call.share(shape.count(call.rows));
      const auto draw = HWY_DYNAMIC_DISPATCH(draw_samples);
      draw(dtype, normal, call.random.fork(stream), first + begin, end - begin, advance(call.output, dtype, begin));
    };
    return {.run = run, .divisible = true};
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
#endif
