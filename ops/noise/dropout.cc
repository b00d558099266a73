#include "plait/ops/noise/dropout.h"

#include <cmath>

#include "plait/graph/base/loop_nest.h"
#include "plait/ops/noise/noise.h"
#include "plait/ops/noise/noise_op.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/noise/dropout.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Draws whole numbers below 2^24, which either precision holds exactly. They are hashed from a key and 32-bit counters
/// with the multipliers of MurmurHash3's finalizer.
template <class T, class Words>
HWY_INLINE Vec<T> draw(Words words, hn::Vec<Words> counters, uint64_t key) {
  auto bits = hn::Add(hn::Mul(counters, hn::Set(words, 0x9e3779b9U)), hn::Set(words, static_cast<uint32_t>(key)));
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(words, 0x85ebca6bU));
  bits = hn::Xor(bits, hn::Set(words, static_cast<uint32_t>(key >> 32)));
  bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(words, 0xc2b2ae35U));
  const auto numbers = hn::BitCast(hn::RebindToSigned<Words>(), hn::ShiftRight<8>(bits));
  if constexpr (std::is_same_v<T, float>) {
    return hn::ConvertTo(Tag<T>(), numbers);
  } else {
    return hn::PromoteTo(Tag<T>(), numbers);
  }
}

template <class T>
void drop_typed(const T* from, T* to, int64_t count, double probability, uint64_t key, uint32_t first_counter) {
  const hn::Rebind<uint32_t, Tag<T>> words;
  const Vec<T> threshold = splat(static_cast<T>(std::floor(probability * 0x1p24)));
  const Vec<T> scale = splat(static_cast<T>(1 / (1 - probability)));
  const auto counters = hn::Iota(words, first_counter);
  for_each_vector<T>(count, [&](int64_t i, auto lanes) HWY_ATTR {
    const Vec<T> numbers = draw<T>(words, hn::Add(counters, hn::Set(words, static_cast<uint32_t>(i))), key);
    lanes.store(hn::IfThenZeroElse(hn::Lt(numbers, threshold), hn::Mul(lanes.load(from + i), scale)), to + i);
  });
}

void drop_reals(DType dtype, const void* from, void* to, int64_t count, double probability, uint64_t key,
                uint32_t first_counter) {
  visit_real(dtype, [=]<class T>(T) HWY_ATTR {
    drop_typed(static_cast<const T*>(from), static_cast<T*>(to), count, probability, key, first_counter);
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

HWY_EXPORT(drop_reals);

class Dropout : public NoiseOp {
 public:
  Dropout() : NoiseOp("dropout") {}

  // Drawing the mask again is cheaper than keeping it.
  Value gradient(const Value& node, const Value& upstream, size_t /*index*/) const override {
    return apply(*this, upstream, {}, node.attributes());
  }

 private:
  void check(const Value& /*x*/, const Attributes& attributes) const override {
    check_drop_probability(attributes.get<double>("probability"));
  }

  Kernel training_kernel(const KernelSpec& spec) const override {
    const auto run = [dtype = spec.precision, shape = spec.node.shape(),
                      probability = spec.node.attributes().get<double>("probability")](const Call& call) {
      const auto [begin, end] = call.share(shape.count(call.rows), 16);
      drop_elements(dtype, advance(call.inputs[0], dtype, begin), advance(call.output, dtype, begin),
                    call.first_row * shape.count() + begin, end - begin, probability, call.random);
    };
    return {.run = run, .divisible = true};
  }
};

const Dropout kDropout;

}  // namespace

const Op& dropout_op() { return kDropout; }

void check_drop_probability(double probability) {
  if (!(probability >= 0 && probability < 1)) fail("the probability must be at least 0 and below 1, not ", probability);
}

void drop_elements(DType dtype, const void* from, void* to, int64_t first, int64_t count, double probability,
                   Random random) {
  // The elements of the whole batch are numbered, and each page of them has its own key.
  constexpr int64_t kPage = 1 << 16;
  const auto drop = HWY_DYNAMIC_DISPATCH(drop_reals);
  for (int64_t at = 0; at < count;) {
    const int64_t counter = (first + at) % kPage;
    const int64_t run = std::min(kPage - counter, count - at);
    drop(dtype, advance(from, dtype, at), advance(to, dtype, at), run, probability, random.bits((first + at) / kPage),
         counter);
    at += run;
  }
}

Value dropout(const Arg& x, double probability) { return kDropout.disturb(x, {{"probability", probability}}); }

}  // namespace plait
#endif
