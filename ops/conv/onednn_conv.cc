#include "plait/ops/conv/onednn_conv.h"

#include <algorithm>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/ops/kernels/onednn.h"

namespace plait::onednn {
namespace {

using Layout = dnnl::memory::desc;
constexpr auto kFloat = dnnl::memory::data_type::f32;

// A run uses oneDNN's C interface, because the C++ one allocates for each handle and for each list of arguments.
struct DestroyHandle {
  void operator()(dnnl_stream_t stream) const { dnnl_stream_destroy(stream); }
  void operator()(dnnl_memory_t memory) const { dnnl_memory_destroy(memory); }
};
using Stream = std::unique_ptr<dnnl_stream, DestroyHandle>;
using Memory = std::unique_ptr<dnnl_memory, DestroyHandle>;

void check(dnnl_status_t status) { dnnl::error::wrap_c_api(status, "oneDNN could not run a convolution"); }

/// oneDNN 2 describes a primitive in two calls, and oneDNN 3 in one.
template <class Primitive, class... Hint>
auto describe(const dnnl::engine& engine, const auto& settings, const Hint&... hint) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // Then threads can share the primitive.
  return std::apply(
      [&](const auto&... setting) {
#if DNNL_VERSION_MAJOR >= 3
        return typename Primitive::primitive_desc(engine, setting..., hint..., attributes);
#else
        return typename Primitive::primitive_desc(typename Primitive::desc(setting...), attributes, engine, hint...);
#endif
      },
      settings);
}

Layout image_layout(int64_t channels, Extent size) {
  return {{1, channels, size.height, size.width}, kFloat, dnnl::memory::format_tag::nhwc};
}

/// The layout of our filters, in oneDNN's order of axes: group, output, input, row, column.
Layout filter_layout(const ConvSizes& sizes, bool outputs_first) {
  const int64_t output = outputs_first ? sizes.taps() : 1;
  const int64_t input = outputs_first ? 1 : sizes.outputs;
  const int64_t column = input * sizes.group_inputs();
  return {{sizes.groups, sizes.group_outputs(), sizes.group_inputs(), sizes.filter.height, sizes.filter.width},
          kFloat,
          dnnl::memory::dims{output * sizes.group_outputs(), output, input, column * sizes.filter.width, column}};
}

/// Runs a primitive that is made for one image, so that it serves tiles of any size.
class ImageByImage {
 public:
  ImageByImage(ConvResult result, const ConvSizes& sizes, bool has_bias)
      : result_(result),
        sizes_(sizes),
        has_bias_(has_bias),
        images_(image_layout(sizes.inputs, sizes.image)),
        maps_(image_layout(sizes.outputs, sizes.map)),
        our_filters_(filter_layout(sizes, result == ConvResult::images)),
        bias_(has_bias ? Layout({sizes.outputs}, kFloat, dnnl::memory::format_tag::x) : Layout()) {
    const Guard guard;
    const Layout any(
        {sizes.groups, sizes.group_outputs(), sizes.group_inputs(), sizes.filter.height, sizes.filter.width}, kFloat,
        dnnl::memory::format_tag::any);
    const auto direct = std::tuple(dnnl::algorithm::convolution_direct);
    const auto geometry = std::tuple(sizes.stride.dims(), Dims{sizes.dilation.height - 1, sizes.dilation.width - 1},
                                     sizes.before.dims(), sizes.after.dims());
    const auto forward = describe<dnnl::convolution_forward>(
        engine_, std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training), direct,
                                std::tuple(images_, any, bias_, maps_), geometry));
    if (result == ConvResult::maps) {
      adopt(forward, forward.weights_desc());
    } else if (result == ConvResult::images) {
      const auto backward = describe<dnnl::convolution_backward_data>(
          engine_, std::tuple_cat(direct, std::tuple(images_, any, maps_), geometry), forward);
      adopt(backward, backward.weights_desc());
    } else {
      const auto backward = describe<dnnl::convolution_backward_weights>(
          engine_, std::tuple_cat(direct, std::tuple(images_, any, bias_, maps_), geometry), forward);
      adopt(backward, backward.diff_weights_desc());
    }
  }

  /// The scratch memory holds oneDNN's filters, one image's share of ours, and oneDNN's own scratchpad.
  int64_t scratch_bytes() const { return room_for(their_filters_) + room_for(our_filters_) + room_for(scratchpad_); }

  void operator()(const Call& call) const {
    const Guard guard;
    const Stream stream = make_stream();
    std::byte* const share = call.scratch + room_for(their_filters_);
    const Memory theirs = wrap(their_filters_, call.scratch);
    const Memory ours = wrap(our_filters_, result_ == ConvResult::filters ? share : call.inputs[1]);
    const Memory images = wrap(images_, nullptr);
    const Memory maps = wrap(maps_, nullptr);
    const Memory scratchpad = wrap(scratchpad_, share + room_for(our_filters_));
    const Memory bias = has_bias_ ? wrap(bias_, call.inputs[2]) : Memory();
    const dnnl_exec_arg_t arguments[] = {
        {result_ == ConvResult::images ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, images.get()},
        {result_ == ConvResult::maps ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, maps.get()},
        {result_ == ConvResult::filters ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, theirs.get()},
        {DNNL_ARG_SCRATCHPAD, scratchpad.get()},
        {DNNL_ARG_BIAS, bias.get()}};
    const auto reorder = [&](const Memory& from, const Memory& to) {
      const dnnl_exec_arg_t pair[] = {{DNNL_ARG_FROM, from.get()}, {DNNL_ARG_TO, to.get()}};
      check(dnnl_primitive_execute(reorder_.get(), stream.get(), 2, pair));
    };

    const int64_t weights = sizes_.taps() * sizes_.outputs;
    if (result_ != ConvResult::filters) {
      reorder(ours, theirs);
    } else if (!call.accumulate) {
      std::fill_n(call.out<float>(), weights, 0.0F);
    }
    const float* all_images = result_ == ConvResult::images ? call.out<float>() : call.in<float>(0);
    const float* all_maps =
        result_ == ConvResult::maps ? call.out<float>() : call.in<float>(result_ == ConvResult::images ? 0 : 1);
    const auto [begin, end] = call.share(sizes_.count.at(call.rows));
    for (int64_t image = begin; image < end; ++image) {
      check(
          dnnl_memory_set_data_handle(images.get(), const_cast<float*>(all_images + image * sizes_.image_elements())));
      check(dnnl_memory_set_data_handle(maps.get(), const_cast<float*>(all_maps + image * sizes_.map_elements())));
      check(dnnl_primitive_execute(primitive_.get(), stream.get(), has_bias_ ? 5 : 4, arguments));
      if (result_ != ConvResult::filters) continue;
      reorder(theirs, ours);
      add_arrays(DType::float32, call.output, share, call.output, weights);
    }
  }

 private:
  static int64_t room_for(const Layout& layout) {
    return round_up(static_cast<int64_t>(layout.get_size()), kCacheLine);
  }

  Stream make_stream() const {
    dnnl_stream_t stream = nullptr;
    check(dnnl_stream_create(&stream, engine_.get(), dnnl_stream_default_flags));
    return Stream(stream);
  }

  Memory wrap(const Layout& layout, const void* data) const {
    dnnl_memory_t memory = nullptr;
#if DNNL_VERSION_MAJOR >= 3
    check(dnnl_memory_create(&memory, layout.get(), engine_.get(), const_cast<void*>(data)));
#else
    check(dnnl_memory_create(&memory, &layout.data, engine_.get(), const_cast<void*>(data)));
#endif
    return Memory(memory);
  }

  void adopt(const dnnl::primitive_desc& description, const Layout& filters) {
    primitive_ = dnnl::primitive(description);
    scratchpad_ = description.scratchpad_desc();
    their_filters_ = filters;
    const bool to_ours = result_ == ConvResult::filters;
    reorder_ = dnnl::reorder(dnnl::reorder::primitive_desc(engine_, to_ours ? filters : our_filters_, engine_,
                                                           to_ours ? our_filters_ : filters));
  }

  ConvResult result_;
  ConvSizes sizes_;
  bool has_bias_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  Layout images_;
  Layout maps_;
  Layout our_filters_;
  Layout bias_;
  Layout their_filters_;
  Layout scratchpad_;
  dnnl::primitive primitive_;
  dnnl::reorder reorder_;
};

}  // namespace

bool can_convolve(ConvResult result, const ConvSizes& sizes, DType dtype) {
  constexpr int64_t kMaxTerms = 1 << 14;
  const int64_t terms = result == ConvResult::maps     ? sizes.taps()
                        : result == ConvResult::images ? sizes.filter.area() * sizes.group_outputs()
                                                       : sizes.map.area();
  return dtype == DType::float32 && terms <= kMaxTerms;
}

Kernel conv_kernel(ConvResult result, const ConvSizes& sizes, bool has_bias) {
  const ImageByImage runner(result, sizes, has_bias);
  return {.run = runner, .scratch_bytes = runner.scratch_bytes(), .divisible = result != ConvResult::filters};
}

}  // namespace plait::onednn
