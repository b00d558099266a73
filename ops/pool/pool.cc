#include "plait/ops/pool/pool.h"

#include <algorithm>
#include <cmath>

#include "plait/graph/base/machine.h"
#include "plait/ops/common/long_sums.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/pool/pool_kernels.h"

namespace plait {
namespace {

// Once the maxima are chosen, pooling is linear, so each op here has its transpose for a gradient:
//   mean_pool(images)               and  mean_unpool(pooled)
//   max_pool_select(ranked, images) and  max_unpool(ranked, pooled), where max_pool(x) is max_pool_select(x, x).

class Pool : public Op {
 public:
  struct Form {
    bool by_maximum = false;
    bool backward = false;
    size_t inputs = 1;  ///< Of two inputs, the first only says where the maxima are.
  };

  Pool(std::string name, Form form) : Op(std::move(name)), form_(form) {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(form_.inputs);
    const Value& first = application.inputs.front();
    const Value& data = application.inputs.back();
    const PoolSizes sizes = sizes_of(first, application.attributes);
    const Shape images{first.shape()[0], sizes.image.height, sizes.image.width, sizes.channels};
    const Shape pooled{first.shape()[0], sizes.pooled.height, sizes.pooled.width, sizes.channels};
    const Shape& expected = form_.backward ? pooled : images;
    if (data.shape() != expected) fail(data, " must have the shape ", expected);
    return {form_.backward ? images : pooled};
  }

  Value gradient(const Value& node, const Value& g, size_t index) const override;

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }

  Kernel kernel(const KernelSpec& spec) const override {
    const PoolSizes sizes = sizes_of(spec.node.input(0), spec.node.attributes());
    // A pixel's gradient has a term for each window that covers it.
    const int64_t overlapping = std::min(ceil_div(sizes.window.height, sizes.stride.height), sizes.pooled.height) *
                                std::min(ceil_div(sizes.window.width, sizes.stride.width), sizes.pooled.width);
    if (form_.backward && overlapping > kMaxSequentialTerms && spec.precision == DType::float32)
      return kernel_in_double(spec);
    const auto run = [sizes, form = form_, dtype = spec.precision, count = spec.node.shape()[0]](const Call& call) {
      const auto [begin, end] = call.share(count.at(call.rows));
      const int64_t images = begin * sizes.image_elements() * size_of(dtype);
      const int64_t pooled = begin * sizes.pooled_elements() * size_of(dtype);
      (form.backward ? unpool : pool)({.dtype = dtype,
                                       .sizes = sizes,
                                       .count = end - begin,
                                       .ranked = form.by_maximum ? call.in<std::byte>(0) + images : nullptr,
                                       .from = call.in<std::byte>(form.inputs - 1) + (form.backward ? pooled : images),
                                       .to = call.out<std::byte>() + (form.backward ? images : pooled)});
    };
    return {.run = run, .divisible = true};
  }

  PoolSizes sizes_of(const Value& first, const Attributes& attributes) const {
    const Extent first_size = image_size(first);
    const Extent image = form_.backward && !form_.by_maximum ? extent_attribute(attributes, "size") : first_size;
    return pool_sizes(image, first.shape().fixed(3), attributes);
  }

 private:
  Form form_;
};

const Pool kMeanPool("mean_pool", {});
const Pool kMeanUnpool("mean_unpool", {.backward = true});
const Pool kMaxPool("max_pool", {.by_maximum = true});
const Pool kMaxPoolSelect("max_pool_select", {.by_maximum = true, .inputs = 2});
const Pool kMaxUnpool("max_unpool", {.by_maximum = true, .backward = true, .inputs = 2});

Attributes pool_attributes(Extent window, Extent stride) {
  return {{"window", window.dims()}, {"stride", (stride == Extent(0) ? window : stride).dims()}};
}

Value Pool::gradient(const Value& node, const Value& g, size_t index) const {
  if (index + 1 < form_.inputs) return {};
  const PoolSizes sizes = sizes_of(node.input(0), node.attributes());
  Attributes attributes = pool_attributes(sizes.window, sizes.stride);
  if (form_.by_maximum) return apply(form_.backward ? kMaxPoolSelect : kMaxUnpool, node.input(0), {g}, attributes);
  if (!form_.backward) attributes["size"] = sizes.image.dims();
  return apply(form_.backward ? kMeanPool : kMeanUnpool, g, {}, attributes);
}

Value padded_pool(const Op& op, const Arg& images, Extent window, Extent stride, Extent padding) {
  const Composite composite(op.name(), images);
  const Attributes attributes = pool_attributes(window, stride);
  if (padding == Extent(0) || images.rank() != 4) return apply(op, images, {}, attributes);
  const Dims border{0, padding.height, padding.width, 0};
  if (std::ranges::min(border) < 0 || padding.height > window.height / 2 || padding.width > window.width / 2) {
    composite.fail("the padding ", to_string(padding.dims()), " must be from 0 to half the window ",
                   to_string(window.dims()));
  }
  return apply(op, pad(images, border, border, &op == &kMaxPool ? -HUGE_VAL : 0), {}, attributes);
}

Value global_pool(const Op& op, const Arg& x) {
  const Composite composite("global_" + op.name(), x);
  const Shape& shape = x.shape();
  if (x.rank() != 3 && x.rank() != 4) {
    composite.fail(x, " is neither [batch, height, width, channels] nor [batch, time, features]");
  }
  const Value images = x.rank() == 4 ? Value(x) : reshape(x, {shape[0], 1, shape[1], shape[2]});
  const Extent window{images.shape()[1].factor, images.shape()[2].factor};
  return reshape(apply(op, images, {}, pool_attributes(window, window)), {shape[0], shape.back()});
}

}  // namespace

PoolSizes pool_sizes(Extent image, int64_t channels, const Attributes& attributes) {
  const Extent window = extent_attribute(attributes, "window");
  const Extent stride = extent_attribute(attributes, "stride");
  return {image, window, stride, window_count(image, window, stride), channels};
}

const Op& pool_op(bool by_maximum) { return by_maximum ? kMaxPool : kMeanPool; }
const Op& unpool_op(bool by_maximum) { return by_maximum ? kMaxUnpool : kMeanUnpool; }

Value max_pool(const Arg& images, Extent window, Extent stride, Extent padding) {
  return padded_pool(kMaxPool, images, window, stride, padding);
}

Value mean_pool(const Arg& images, Extent window, Extent stride, Extent padding) {
  return padded_pool(kMeanPool, images, window, stride, padding);
}

Value global_max_pool(const Arg& x) { return global_pool(kMaxPool, x); }
Value global_mean_pool(const Arg& x) { return global_pool(kMeanPool, x); }

}  // namespace plait
