#pragma once

#include <cstdint>

// These are the machine model's constants: every number that was fitted by timing, and that can change only speed and
// rounding. Times are in cycles and sizes in bytes, unless a name says otherwise.
namespace plait::tuning {

// The core.

inline constexpr double kFlopsPerLaneAndCycle = 4;  ///< A core starts two fused multiply-adds in a cycle.
inline constexpr double kCyclesPerVectorMoved = 2;
inline constexpr double kCyclesPerExchangedByte = 0.86;

// Threads.

/// A thread pays only with about ten microseconds of work, since what it writes has to cross to other cores.
inline constexpr double kMinCyclesPerThread = 31'000;
/// In a simple pass over memory, a thread pays only with this many elements.
inline constexpr int64_t kMinElementsPerThread = 16384;
/// A thread spins this long after its last job. Waking it costs as much as a whole small training step, so it must not
/// sleep between steps.
inline constexpr int64_t kSpinMicroseconds = 500;
/// A core prefetches at most this far past the end of the buffer that it strides through.
inline constexpr int64_t kMaxPrefetchBytes = 256 << 10;
/// The copies that threads make of their sums take at most this much, unless there are only two.
inline constexpr int64_t kMaxCopyBytes = 128 << 20;
/// Smaller sums are not worth copying into buckets, and larger ones have left the caches by the next run.
inline constexpr int64_t kMinBucketBytes = 2 << 10;
inline constexpr int64_t kMaxBucketBytes = 16 << 20;
/// Sums are added up and weights are updated in pieces of this size, which fit the first-level cache.
inline constexpr int64_t kChunkElements = 2048;
/// Each group of threads repeats a batch-free task of up to this size, which is quicker than waiting for one thread.
inline constexpr double kMaxPreparationFlops = 1 << 18;

// Partitions.

/// A node is worth taking out of the tiles only if its weights and its work are at least this large.
inline constexpr int64_t kMinPartitionedWeights = 1 << 16;
inline constexpr double kMinPartitionedFlops = 8e6;
/// When threads split the rows, a weight and its gradient cost as much to exchange as this many activations.
inline constexpr int64_t kExchangesPerWeight = 4;

// Tiles.

inline constexpr int64_t kMaxTileRows = 384;
/// Tiles are a multiple of this, which the heights of the GEMM kernels' register tiles all divide.
inline constexpr int64_t kTileRowUnit = 24;
/// A tile takes the smaller part of the cache, and grows up to the larger multiple of it when the weights are large.
inline constexpr double kMinTileCaches = 0.4;
inline constexpr double kMaxTileCaches = 4;
/// Threads share each kernel, and not the rows, when the weights exceed this many caches and this many whole batches.
inline constexpr int64_t kDominantWeightCaches = 3;
inline constexpr int64_t kDominantWeightBatches = 4;
/// A fused loop runs all its ops on a block of this size before it goes on to the next.
inline constexpr int64_t kLoopBlockBytes = 4096;

// Matrix products.

/// Transposing or repacking a matrix takes as long as multiplying this many rows by it.
inline constexpr double kRowsPerRepacking = 16;
/// A product is turned around only for this much gain, because the estimates are rough.
inline constexpr double kMinGainToTranspose = 1.05;
inline constexpr double kMinGainToSwap = 1.03;
/// Skipping the zeros of a sparse operand gains at least this much.
inline constexpr double kGainBySkippingZeros = 1.2;
/// Adding up a vector's lanes takes as long as this many multiply-adds.
inline constexpr double kVectorsPerLaneSum = 3;
/// A GEMM slows by this factor when the rows of B do not start on a vector's boundary.
inline constexpr double kMisalignedSlowdown = 1.12;
/// Dot products take the last columns of a GEMM if they fill the lanes this many times as well.
inline constexpr double kMinGainForDots = 1.6;
/// oneDNN takes this fraction of our kernel's time, on dense matrices that are at least as large as follows.
inline constexpr double kOneDnnTimeFraction = 0.95;
inline constexpr int64_t kMinOneDnnMultiplications = 1 << 20;
inline constexpr int64_t kMinOneDnnTransposedSize = 64;

// The cache of frozen layers.

/// The cache is planned before the batch size is known, so costs are compared at this one.
inline constexpr int64_t kTypicalRows = 1000;
/// Reading an element back from memory takes about as long as this much arithmetic.
inline constexpr double kFlopsPerElementRead = 32;

}  // namespace plait::tuning
