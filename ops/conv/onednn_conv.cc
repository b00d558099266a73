#include "plait/ops/conv/onednn_conv.h"

#include <algorithm>
#include <oneapi/dnnl/dnnl.hpp>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/ops/kernels/onednn.h"

namespace plait::onednn {
namespace {

using Layout = dnnl::memory::desc;
constexpr auto kFloat = dnnl::memory::data_type::f32;

/// oneDNN 2 describes a primitive in two steps, and oneDNN 3 in one.
template <class Primitive, class... Hint>
auto describe(const dnnl::engine& engine, const auto& settings, const Hint&... hint) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // So that threads can share the primitive.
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

/// How our filters lie, in oneDNN's order of axes: group, output, input, row, column.
Layout filter_layout(const ConvSizes& sizes, bool outputs_first) {
  const int64_t output = outputs_first ? sizes.taps() : 1;
  const int64_t input = outputs_first ? 1 : sizes.outputs;
  const int64_t column = input * sizes.group_inputs();
  return {{sizes.groups, sizes.group_outputs(), sizes.group_inputs(), sizes.filter.height, sizes.filter.width},
          kFloat,
          dnnl::memory::dims{output * sizes.group_outputs(), output, input, column * sizes.filter.width, column}};
}

/// A primitive for one image, so that it serves tiles of any size.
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
    const auto steps = std::tuple(sizes.stride.dims(), Dims{sizes.dilation.height - 1, sizes.dilation.width - 1},
                                  Dims{0, 0}, Dims{0, 0});
    const auto forward = describe<dnnl::convolution_forward>(
        engine_, std::tuple_cat(std::tuple(dnnl::prop_kind::forward_training), direct,
                                std::tuple(images_, any, bias_, maps_), steps));
    if (result == ConvResult::maps) {
      adopt(forward, forward.weights_desc());
    } else if (result == ConvResult::images) {
      const auto backward = describe<dnnl::convolution_backward_data>(
          engine_, std::tuple_cat(direct, std::tuple(images_, any, maps_), steps), forward);
      adopt(backward, backward.weights_desc());
    } else {
      const auto backward = describe<dnnl::convolution_backward_weights>(
          engine_, std::tuple_cat(direct, std::tuple(images_, any, bias_, maps_), steps), forward);
      adopt(backward, backward.diff_weights_desc());
    }
  }

  /// The scratch memory holds oneDNN's filters, one image's share of ours, and oneDNN's own scratchpad.
  int64_t scratch_bytes() const { return room_for(their_filters_) + room_for(our_filters_) + room_for(scratchpad_); }

  void operator()(const Call& call) const {
    const Guard guard;
    dnnl::stream stream(engine_);
    std::byte* const share = call.scratch + room_for(their_filters_);
    dnnl::memory theirs = wrap(their_filters_, call.scratch);
    dnnl::memory ours = wrap(our_filters_, result_ == ConvResult::filters ? share : call.inputs[1]);
    const dnnl::memory images = wrap(images_, nullptr);
    const dnnl::memory maps = wrap(maps_, nullptr);
    std::unordered_map<int, dnnl::memory> arguments{
        {result_ == ConvResult::images ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, images},
        {result_ == ConvResult::maps ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, maps},
        {result_ == ConvResult::filters ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, theirs},
        {DNNL_ARG_SCRATCHPAD, wrap(scratchpad_, share + room_for(our_filters_))}};
    if (has_bias_) arguments[DNNL_ARG_BIAS] = wrap(bias_, call.inputs[2]);

    const int64_t weights = sizes_.taps() * sizes_.outputs;
    if (result_ != ConvResult::filters) {
      reorder_.execute(stream, ours, theirs);
    } else if (!call.accumulate) {
      std::fill_n(call.out<float>(), weights, 0.0F);
    }
    const float* all_images = result_ == ConvResult::images ? call.out<float>() : call.in<float>(0);
    const float* all_maps =
        result_ == ConvResult::maps ? call.out<float>() : call.in<float>(result_ == ConvResult::images ? 0 : 1);
    const auto [begin, end] = call.share(sizes_.count.at(call.rows));
    for (int64_t image = begin; image < end; ++image) {
      images.set_data_handle(const_cast<float*>(all_images + image * sizes_.image_elements()));
      maps.set_data_handle(const_cast<float*>(all_maps + image * sizes_.map_elements()));
      primitive_.execute(stream, arguments);
      if (result_ != ConvResult::filters) continue;
      reorder_.execute(stream, theirs, ours);
      add_arrays(DType::float32, call.output, share, call.output, weights);
    }
  }

 private:
  static int64_t room_for(const Layout& layout) {
    return round_up(static_cast<int64_t>(layout.get_size()), kCacheLine);
  }

  dnnl::memory wrap(const Layout& layout, const void* data) const { return {layout, engine_, const_cast<void*>(data)}; }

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

Kernel conv_kernel(ConvResult result, const ConvSizes& sizes, bool has_bias) {
  const ImageByImage runner(result, sizes, has_bias);
  return {.run = runner, .scratch_bytes = runner.scratch_bytes(), .divisible = result != ConvResult::filters};
}

}  // namespace plait::onednn
