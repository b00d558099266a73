#include "plait/ops/conv/depthwise_conv.h"

#include <cstring>
#include <map>
#include <span>

#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/ops/conv/depthwise_conv.cc"
#include <hwy/foreach_target.h>

#include "plait/graph/base/simd-inl.h"

#ifndef PLAIT_OPS_CONV_DEPTHWISE_TYPES
#define PLAIT_OPS_CONV_DEPTHWISE_TYPES
namespace plait::depthwise {

/// Positions that have the same taps. Those at a border have fewer, so padding needs neither a copy nor a test.
/// Offsets are in elements. The source is what the filters slide over, and the target is on their other side.
struct Region {
  struct Position {
    int64_t target;
    int64_t source;
  };
  struct Tap {
    int64_t weight;
    int64_t source;  ///< This is counted from the position's own source.
  };

  std::vector<Position> positions;
  std::vector<Tap> taps;
};

/// The work on some positions of one image.
struct Sweep {
  DType dtype;
  bool for_filters;
  std::span<const Region::Position> positions;
  std::span<const Region::Tap> taps;
  int64_t channels;
  const void* source;
  const void* other;  ///< The filters, or for their gradient the maps.
  const void* bias;
  void* output;
};

}  // namespace plait::depthwise
#endif

HWY_BEFORE_NAMESPACE();
namespace plait::HWY_NAMESPACE {

/// Computes `Count` positions of the target, which share each load of a weight.
template <class T, int Count>
HWY_INLINE void filter_depthwise(const depthwise::Sweep& sweep, const depthwise::Region::Position* at) {
  const T* sources[Count];
  PLAIT_UNROLLED
  for (int i = 0; i < Count; ++i) sources[i] = static_cast<const T*>(sweep.source) + at[i].source;
  for_each_vector<T>(sweep.channels, [&](int64_t channel, auto lanes) PLAIT_INLINE_LAMBDA {
    const Vec<T> bias = sweep.bias != nullptr ? lanes.load(static_cast<const T*>(sweep.bias) + channel) : splat(T{0});
    Vec<T> sums[Count];
    PLAIT_UNROLLED
    for (int i = 0; i < Count; ++i) sums[i] = bias;
    for (const auto [weight, source] : sweep.taps) {
      const Vec<T> weights = lanes.load(static_cast<const T*>(sweep.other) + weight + channel);
      PLAIT_UNROLLED
      for (int i = 0; i < Count; ++i)
        sums[i] = hn::MulAdd(lanes.load(sources[i] + (source + channel)), weights, sums[i]);
    }
    PLAIT_UNROLLED
    for (int i = 0; i < Count; ++i) lanes.store(sums[i], static_cast<T*>(sweep.output) + at[i].target + channel);
  });
}

/// Adds the terms of `Count` positions to the filters' gradient.
template <class T, int Count>
HWY_INLINE void correlate_depthwise(const depthwise::Sweep& sweep, const depthwise::Region::Position* at) {
  const T* sources[Count];
  PLAIT_UNROLLED
  for (int i = 0; i < Count; ++i) sources[i] = static_cast<const T*>(sweep.source) + at[i].source;
  for_each_vector<T>(sweep.channels, [&](int64_t channel, auto lanes) PLAIT_INLINE_LAMBDA {
    Vec<T> maps[Count];
    PLAIT_UNROLLED
    for (int i = 0; i < Count; ++i) maps[i] = lanes.load(static_cast<const T*>(sweep.other) + at[i].target + channel);
    for (const auto [weight, source] : sweep.taps) {
      T* const gradient = static_cast<T*>(sweep.output) + weight + channel;
      Vec<T> sum = splat(T{0});
      PLAIT_UNROLLED
      for (int i = 0; i < Count; ++i) sum = hn::MulAdd(lanes.load(sources[i] + (source + channel)), maps[i], sum);
      lanes.store(hn::Add(sum, lanes.load(gradient)), gradient);
    }
  });
}

template <class T, int Count>
HWY_INLINE void sweep_in_blocks(const depthwise::Sweep& sweep, size_t& done) {
  for (; done + Count <= sweep.positions.size(); done += Count) {
    const depthwise::Region::Position* const at = &sweep.positions[done];
    sweep.for_filters ? correlate_depthwise<T, Count>(sweep, at) : filter_depthwise<T, Count>(sweep, at);
  }
}

void sweep_depthwise(const depthwise::Sweep& sweep) {
  visit_real(sweep.dtype, [&]<class T>(T) HWY_ATTR {
    const depthwise::Sweep own = sweep;  // The compiler knows that no store changes a copy.
    size_t done = 0;
    sweep_in_blocks<T, 6>(own, done);
    sweep_in_blocks<T, 2>(own, done);
    sweep_in_blocks<T, 1>(own, done);
  });
}

}  // namespace plait::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait {
namespace {

using depthwise::Region;

HWY_EXPORT(sweep_depthwise);

/// The number of regions can be that of the taps, so their tables grow with its square.
constexpr int64_t kMaxDepthwiseTaps = 1024;
/// The filters' gradient is summed over so many positions at a time, which keeps its rounding small.
constexpr int64_t kPositionsPerSum = 1536;

/// The regions along the axis `along`, in pixels. With `backward`, the maps are the source and the images the target.
std::vector<Region> regions_along(const ConvSizes& sizes, int64_t Extent::*along, bool backward) {
  const int64_t stride = sizes.stride.*along;
  const int64_t sources = (backward ? sizes.map : sizes.image).*along;
  std::map<std::vector<int64_t>, Region> by_taps;
  for (int64_t target = 0; target < (backward ? sizes.image : sizes.map).*along; ++target) {
    std::vector<int64_t> cells;
    std::vector<Region::Tap> taps;
    for (int64_t cell = 0; cell < sizes.filter.*along; ++cell) {
      const int64_t reach = cell * sizes.dilation.*along - sizes.before.*along;
      if (backward && (target - reach) % stride != 0) continue;
      const int64_t source = backward ? (target - reach) / stride : target * stride + reach;
      if (source < 0 || source >= sources) continue;
      cells.push_back(cell);
      taps.push_back({cell, source});
    }
    const int64_t first = taps.empty() ? 0 : taps[0].source;
    for (Region::Tap& tap : taps) tap.source -= first;
    Region& region = by_taps[cells];
    region.positions.push_back({target, first});
    region.taps = std::move(taps);
  }
  std::vector<Region> regions;
  regions.reserve(by_taps.size());
  for (auto& [cells, region] : by_taps) regions.push_back(std::move(region));
  return regions;
}

std::vector<Region> regions_of(const ConvSizes& sizes, bool backward) {
  const int64_t source_width = (backward ? sizes.map : sizes.image).width;
  const int64_t target_width = (backward ? sizes.image : sizes.map).width;
  const auto offset = [&](int64_t y, int64_t width, int64_t x) { return (y * width + x) * sizes.inputs; };
  const std::vector<Region> columns = regions_along(sizes, &Extent::width, backward);
  std::vector<Region> regions;
  for (const Region& down : regions_along(sizes, &Extent::height, backward)) {
    for (const Region& across : columns) {
      Region& region = regions.emplace_back();
      for (const Region::Position& y : down.positions) {
        for (const Region::Position& x : across.positions) {
          region.positions.push_back(
              {offset(y.target, target_width, x.target), offset(y.source, source_width, x.source)});
        }
      }
      for (const Region::Tap& y : down.taps) {
        for (const Region::Tap& x : across.taps) {
          region.taps.push_back(
              {offset(y.weight, sizes.filter.width, x.weight), offset(y.source, source_width, x.source)});
        }
      }
    }
  }
  return regions;
}

/// The kernel for the maps or the images. Parts share the images, or each region if there are too few of those.
Kernel depthwise_filter_kernel(bool backward, const ConvSizes& sizes, DType dtype, bool has_bias) {
  const auto run = [=, regions = regions_of(sizes, backward)](const Call& call) {
    const int64_t taps = sizes.filter.area();
    // The images' op is given its filters with the channels first.
    if (backward && call.first_tile) {
      LoopNest{{taps, 1, sizes.inputs}, {sizes.inputs, taps, 1}}.copy(dtype, call.inputs[1], call.kept);
    }
    const int64_t count = sizes.count.at(call.rows);
    const bool by_images = count % call.parts == 0;
    const auto [first_image, end_image] = by_images ? call.share(count) : std::pair(int64_t{0}, count);
    for (int64_t image = first_image; image < end_image; ++image) {
      const int64_t pixels = image * sizes.image_elements();
      const int64_t maps = image * sizes.map_elements();
      for (const Region& region : regions) {
        const int64_t positions = std::ssize(region.positions);
        const auto [begin, end] = by_images ? std::pair(int64_t{0}, positions) : call.share(positions);
        HWY_DYNAMIC_DISPATCH(sweep_depthwise)
        ({.dtype = dtype,
          .for_filters = false,
          .positions = std::span(region.positions).subspan(begin, end - begin),
          .taps = region.taps,
          .channels = sizes.inputs,
          .source = advance(call.inputs[0], dtype, backward ? maps : pixels),
          .other = backward ? call.kept : call.inputs[1],
          .bias = has_bias ? call.inputs[2] : nullptr,
          .output = advance(call.output, dtype, backward ? pixels : maps)});
      }
    }
  };
  return {
      .run = run, .kept_bytes = backward ? sizes.filter.area() * sizes.inputs * size_of(dtype) : 0, .divisible = true};
}

/// The kernel for the filters' gradient. Parts share the channels, and each sums in its scratch memory.
template <class T>
Kernel depthwise_gradient_kernel(const ConvSizes& sizes, DType dtype) {
  const int64_t weights = sizes.filter.area() * sizes.inputs;
  const auto run = [=, regions = regions_of(sizes, false)](const Call& call) {
    const std::pair<int64_t, int64_t> channels = call.share(sizes.inputs, kCacheLine / sizeof(T));
    T* const sums = reinterpret_cast<T*>(call.scratch);
    std::fill_n(sums, weights, T{0});
    bool accumulate = call.accumulate;
    int64_t summed = 0;
    const auto hand_on = [&] {
      for (int64_t row = 0; row < weights; row += sizes.inputs) {
        for (int64_t i = row + channels.first; i < row + channels.second; ++i) {
          call.out<T>()[i] = std::exchange(sums[i], T{0}) + (accumulate ? call.out<T>()[i] : T{0});
        }
      }
      accumulate = true;
      summed = 0;
    };
    for (int64_t image = 0; image < sizes.count.at(call.rows); ++image) {
      for (const Region& region : regions) {
        for (std::span left(region.positions); !left.empty();) {
          if (summed >= kPositionsPerSum) hand_on();
          const auto positions = left.first(std::min<size_t>(left.size(), kPositionsPerSum));
          HWY_DYNAMIC_DISPATCH(sweep_depthwise)
          ({.dtype = dtype,
            .for_filters = true,
            .positions = positions,
            .taps = region.taps,
            .channels = channels.second - channels.first,
            .source = call.in<T>(0) + image * sizes.image_elements() + channels.first,
            .other = call.in<T>(1) + image * sizes.map_elements() + channels.first,
            .bias = nullptr,
            .output = sums + channels.first});
          summed += std::ssize(positions);
          left = left.subspan(positions.size());
        }
      }
    }
    hand_on();
  };
  return {.run = run, .scratch_bytes = weights * size_of(dtype), .divisible = true};
}

}  // namespace

bool is_depthwise(const ConvSizes& sizes) {
  return sizes.groups > 1 && sizes.group_inputs() == 1 && sizes.group_outputs() == 1 &&
         sizes.filter.area() <= kMaxDepthwiseTaps;
}

Kernel depthwise_conv_kernel(ConvResult result, const ConvSizes& sizes, DType dtype, bool has_bias) {
  if (result != ConvResult::filters)
    return depthwise_filter_kernel(result == ConvResult::images, sizes, dtype, has_bias);
  return visit_real(dtype, [&]<class T>(T) { return depthwise_gradient_kernel<T>(sizes, dtype); });
}

}  // namespace plait
#endif
