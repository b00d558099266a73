#include "plait/graph/runtime/reducer.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "plait/graph/base/machine.h"
#include "plait/graph/base/tuning.h"
#include "plait/graph/base/vectors.h"

namespace plait {
namespace {

/// Fills a bucket, which starts on a cache line and which only another core reads. Non-temporal stores need not wait
/// for that core to give its lines up, which between the dies of one processor takes ten times as long as the copy.
void fill_bucket(const std::byte* from, int64_t bytes, std::byte* bucket) {
  int64_t done = 0;
#if defined(__x86_64__)
  for (; done < bytes - bytes % kCacheLine; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(bucket + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(bucket + done, from + done, bytes - done);
}

}  // namespace

Reducer::Reducer(const Plan& plan, const Addresses& addresses, const Model& model)
    : plan_(plan), addresses_(addresses), team_(model.team()), workers_(model.options().execution.workers) {
  int64_t largest = 0;
  for (const Stage& stage : plan.stages) largest = std::max(largest, stage.all_reduced);
  if (largest > 0) packed_ = allocate(largest * size_of(plan.target.precision));
  if (!plan.target.shard_rows) return;
  for (const Stage& stage : plan.stages) {
    for (const Sum& sum : stage.merged) {
      of_ranks_.resize(std::max<size_t>(of_ranks_.size(), workers_->size() * sum.shape.count()));
    }
  }
}

std::pair<int64_t, int64_t> Reducer::range_of(const Sum& sum, int reducer) const {
  return Call{.part = reducer, .parts = plan_.reducers}.share(sum.shape.count(rows_), kCacheLine);
}

int Reducer::threads_for(std::span<const Sum> sums) const {
  int64_t elements = 0;
  for (const Sum& sum : sums) elements += sum.shape.count(rows_);
  return Team::parts_for(elements, plan_.reducers);
}

void Reducer::clear(const Sum& sum, int copy) const {
  std::memset(addresses_.of(sum.copies, copy), 0, sum.shape.count(rows_) * size_of(sum.dtype));
}

void Reducer::scatter(const Sum& sum, int copy) const {
  if (sum.buckets == sum.copies) return;
  const int64_t size = size_of(sum.dtype);
  for (int reducer = 0; reducer < plan_.reducers; ++reducer) {
    if (reducer == copy) continue;
    const auto [begin, end] = range_of(sum, reducer);
    fill_bucket(addresses_.of(sum.copies, copy) + begin * size, (end - begin) * size,
                addresses_.of(sum.buckets, copy) + begin * size);
  }
}

void Reducer::for_each_chunk(std::span<const Sum> sums, int threads, FunctionRef<void(const Chunk&)> consume) {
  team_.run(threads, [&](int thread) {
    alignas(kCacheLine) double buffer[tuning::kChunkElements];
    alignas(kCacheLine) float rounded[tuning::kChunkElements];
    for (int reducer = thread; reducer < plan_.reducers; reducer += threads) {
      for (size_t index = 0; index < sums.size(); ++index) {
        const Sum& sum = sums[index];
        const auto [begin, end] = range_of(sum, reducer);
        for (int64_t start = begin; start < end; start += tuning::kChunkElements) {
          const int64_t count = std::min(tuning::kChunkElements, end - start);
          const auto chunk_of = [&](int copy) {
            return addresses_.of(copy == reducer ? sum.copies : sum.buckets, copy) + start * size_of(sum.dtype);
          };
          const void* so_far = chunk_of(0);
          for (int copy = 1; copy < sum.copy_count; ++copy) {
            add_arrays(sum.dtype, so_far, chunk_of(copy), buffer, count);
            so_far = buffer;
          }
          if (sum.dtype != plan_.target.precision) {
            convert(so_far, sum.dtype, rounded, DType::float32, count);
            so_far = rounded;
          }
          consume({index, start, count, so_far, reducer});
        }
      }
    }
  });
}

void Reducer::add_up(std::span<const Sum> sums, int threads) {
  const int64_t size = size_of(plan_.target.precision);
  for_each_chunk(sums, threads, [&](const Chunk& chunk) {
    std::memcpy(addresses_.of(sums[chunk.output].total) + chunk.begin * size, chunk.data, chunk.count * size);
  });
}

void Reducer::all_reduce(const Stage& stage) {
  const int64_t size = size_of(plan_.target.precision);
  std::byte* next = packed_.get();
  for (const Sum& sum : stage.sums) next = std::copy_n(addresses_.of(sum.total), sum.shape.count() * size, next);
  workers_->sum(packed_.get(), plan_.target.precision, stage.all_reduced);
  next = packed_.get();
  for (const Sum& sum : stage.sums) {
    std::copy_n(next, sum.shape.count() * size, addresses_.of(sum.total));
    next += sum.shape.count() * size;
  }
}

void Reducer::merge(const Sum& sum) {
  const int64_t count = sum.shape.count();
  const auto copy_of = [&](int copy) { return reinterpret_cast<double*>(addresses_.of(sum.copies, copy)); };
  double* total = copy_of(0);
  for (int copy = 1; copy < sum.copy_count; ++copy) sum.merge(total, copy_of(copy), count);
  if (plan_.target.shard_rows) {
    // A sum with the other ranks' zeros is a gather that allocates nothing.
    std::fill_n(of_ranks_.data(), workers_->size() * count, 0.0);
    std::copy_n(total, count, of_ranks_.data() + workers_->rank() * count);
    total = of_ranks_.data();
    workers_->sum(total, DType::float64, workers_->size() * count);
    for (int rank = 1; rank < workers_->size(); ++rank) sum.merge(total, total + rank * count, count);
  }
  convert(total, DType::float64, addresses_.of(sum.total), plan_.target.precision, count);
}

void Reducer::finish(const Stage& stage) {
  for (const Sum& sum : stage.merged) merge(sum);
  if (!stage.sums.empty()) add_up(stage.sums, threads_for(stage.sums));
  if (stage.all_reduced > 0) all_reduce(stage);
}

void Reducer::stream(FunctionRef<void(const Chunk&)> consume) {
  for_each_chunk(plan_.streams, threads_for(plan_.streams), consume);
}

}  // namespace plait
