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
/// Threads that share one row keep their parts of it from launch to launch, so its work counts this many times.
inline constexpr double kGainWithinOneRow = 10;
/// Inside a loop, a thread pays with this much of a launch's weights. Cores on different dies would want twice as much.
inline constexpr int64_t kMinBodyWeightBytesPerThread = 128 << 10;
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
/// With fewer rows than this, a product by weights that come from outside the cache is slow, and so is a scan.
inline constexpr int64_t kEfficientTileRows = 32;
/// A scan with small weights takes a row for so many of them, down to the second number.
inline constexpr int64_t kScanWeightsPerTileRow = 2048;
inline constexpr int64_t kMinScanTileRows = 8;
/// Tiles are a multiple of this, which the heights of the GEMM kernels' register tiles all divide.
inline constexpr int64_t kTileRowUnit = 24;
/// A tile takes the smaller part of the cache, and grows up to the larger multiple of it when the weights are large.
inline constexpr double kMinTileCaches = 0.4;
inline constexpr double kMaxTileCaches = 4;
/// Within those bounds, it also grows until its launches take this long on average.
inline constexpr double kMinCyclesPerLaunch = 6000;
/// A tile that an op wants larger still counts as cached at this size.
inline constexpr double kFullTileCaches = 0.85;
/// Sums that take more of the cache than this are fetched by every tile, which should then do so many operations for
/// each of their bytes.
inline constexpr double kMaxCachedSumCaches = 0.5;
inline constexpr double kFlopsPerFetchedSumByte = 128;
/// Threads share each kernel, and not the rows, when the weights exceed this many caches and this many whole batches.
inline constexpr int64_t kDominantWeightCaches = 3;
inline constexpr int64_t kDominantWeightBatches = 4;
/// A fused loop runs all its ops on a block of this size before it goes on to the next.
inline constexpr int64_t kLoopBlockBytes = 4096;
/// It packs a broadcast operand whose rows end within a vector unless they are this long, and a repeated row if it is
/// this short.
inline constexpr int64_t kMinRaggedRowBytes = 512;
inline constexpr int64_t kMaxRepeatedRowBytes = 128;
/// A later stage computes a chain of up to so many cheap nodes again, rather than hold its result.
inline constexpr int kMaxRecomputedChain = 8;
/// The next tile's held rows are prefetched if all held values take at least this many caches.
inline constexpr int64_t kMinCachesToLookAhead = 12;
/// A product with more weights than this gains more from prefetching its own operands.
inline constexpr int64_t kMaxWeightsToLookAhead = 16 << 10;

// Matrix products.

/// Packing a matrix, or transposing it, takes as long as multiplying this many rows by it.
inline constexpr double kRowsPerPacking = 12;
inline constexpr double kRowsPerTransposition = 16;
/// Packing a matrix that exceeds the cache is this much slower, since no arithmetic hides the wait for it.
inline constexpr double kUncachedPackingSlowdown = 4;
/// A product is turned around only for this much gain, because the estimates are rough.
inline constexpr double kMinGainToTranspose = 1.05;
inline constexpr double kMinGainToSwap = 1.02;
/// Adding up a vector's lanes takes as long as this many multiply-adds. With shorter vectors, fewer dot products share
/// a register tile, and each ends with as much work as the second number.
inline constexpr double kVectorsPerLaneSum = 3;
inline constexpr double kShortVectorsPerDot = 6;
/// Dot products slow by this factor when their rows do not start on a vector's boundary.
inline constexpr double kMisalignedDotsSlowdown = 1.25;
/// Unless B is packed, a GEMM slows by these factors when B's rows do not start on a vector's boundary, or when they
/// are longer than this many vectors. Shorter vectors suffer more, since a panel then uses fewer sets of the cache.
inline constexpr double kMisalignedSlowdown = 1.06;
inline constexpr double kStridedSlowdown = 1.03;
inline constexpr double kStridedSlowdownOfShortVectors = 1.13;
inline constexpr int64_t kMaxUnstridedVectors = 4;
/// A product whose rows are one vector long slows by this factor.
inline constexpr double kLoneVectorSlowdown = 1.15;

// The cache of frozen layers.

/// The cache is planned before the batch size is known, so costs are compared at this one.
inline constexpr int64_t kTypicalRows = 1000;
/// Reading an element back from memory takes about as long as this much arithmetic.
inline constexpr double kFlopsPerElementRead = 32;

// Our GEMM.

/// The columns of B that are multiplied in one pass over A, and the fraction of the cache that they may fill.
inline constexpr int64_t kMaxGemmColumns = 448;
inline constexpr double kGemmBlockCaches = 1.0 / 3;
inline constexpr double kDotBlockCaches = 0.25;
/// A block of B has this many rows, however small the cache is.
inline constexpr int64_t kMinGemmBlockRows = 32;
/// This many register tiles use a panel of B in turn, and this many rows of B are packed side by side.
inline constexpr int64_t kGemmTilesAtOnce = 16;
inline constexpr int64_t kRowsPackedAtOnce = 8;
/// With sixteen registers, a register tile prefetches the row of B that it needs so many terms later.
inline constexpr int64_t kPrefetchedTerms = 4;
/// A register tile with fewer vectors of sums than this waits for its loads.
inline constexpr int64_t kMinRegisterTileSums = 12;
/// For each column of A, a register tile takes at least as long as this many multiply-adds.
inline constexpr int64_t kMinMultiplyAddsPerColumn = 3;
/// Scanning A for zeros takes a cycle for each load and this many for each vector, or this many for each lone column.
inline constexpr int64_t kCyclesPerScannedVector = 5;
inline constexpr float kCyclesPerScannedColumn = 2;
/// A scan has paid if it and the remaining terms took at most this fraction of the time for all terms.
inline constexpr float kMaxScanTimeFraction = 0.95F;
/// A is scanned only if it has this many columns, and a scan would pay even when it keeps this fraction of them.
inline constexpr int64_t kMinScannedColumns = 16;
inline constexpr float kMinKeptFraction = 0.6F;
/// If no scan has paid yet and one keeps nearly all columns, this many blocks of rows go without another.
inline constexpr int64_t kBlocksAfterDenseScan = 32;
/// Folding the ragged columns pays with this many terms in each sum.
inline constexpr int64_t kMinFoldedTerms = 16;

// Products with a sparse left operand.

/// Both sizes of that operand are at least the first number, and a row of the result has at least so many vectors.
inline constexpr int64_t kMinSparseSize = 16;
inline constexpr int64_t kMinSparseVectors = 3;
/// With very long rows, up to this share of the operand may be nonzero. With shorter ones it counts that finding a
/// nonzero takes as long as multiplying it by so many vectors.
inline constexpr double kMaxNonzeroShare = 0.72;
inline constexpr int64_t kVectorsPerNonzero = 2;
/// A block of the right operand takes at most this much. Not all its rows are read often.
inline constexpr int64_t kMaxSparseBlockBytes = 40 << 10;

// Direct convolutions. Their estimates are about a tenth low, since they may skip zeros and need less of the cache.

/// Small images share one GEMM, up to this many positions and elements.
inline constexpr int64_t kMaxPositionsPerGemm = 512;
inline constexpr int64_t kMaxElementsPerGemm = 1 << 20;
/// A register tile that is one vector wide waits for its loads. It reaches this fraction of the peak.
inline constexpr double kOneVectorSpeed = 0.65;
/// In a depthwise convolution, each multiplication needs a load of its own.
inline constexpr double kDepthwiseSlowdown = 2.5;
/// In a transposed convolution, adding a vector to the images takes as long as this many multiply-adds, and a patch
/// whose rows fit one vector is slower by this factor.
inline constexpr double kVectorsPerImageUpdate = 5;
inline constexpr double kNarrowPatchSlowdown = 1.5;
/// Widening joins at most this many positions. It needs this much gain, and a batch with this many positions.
inline constexpr int64_t kMaxJoinedPositions = 8;
inline constexpr double kMinGainToWiden = 1.1;
inline constexpr int64_t kMinPositionsToWiden = 512;
/// Where oneDNN is a candidate, it takes this fraction of the time at the peak.
inline constexpr double kOneDnnTimeFraction = 0.95;

// Convolutions by FFT.

/// Transforming a line of vectors takes a fixed time, and some for each pair of a position and a frequency.
inline constexpr double kCyclesPerFftLine = 14;
inline constexpr double kCyclesPerFftTerm = 0.125;
/// These are the times to move one vector: of a block, of its spectrum, through a transposition, and into bin pairs.
inline constexpr double kCyclesPerBlockVector = 2.5;
inline constexpr double kCyclesPerSpectrumVector = 1;
inline constexpr double kCyclesPerTransposedVector = 9;
inline constexpr double kCyclesPerPairedVector = 2;
inline constexpr double kCyclesPerSpectralProduct = 1.1;
/// Loading a vector of the filters' spectra takes longer for each cache that they fill, up to a limit.
inline constexpr double kMinCyclesPerFilterLoad = 1.5;
inline constexpr double kFilterLoadCyclesPerCache = 0.8;
inline constexpr double kMaxCyclesPerFilterLoad = 6;
/// Adding to those spectra is slower than loading them by this factor.
inline constexpr double kFilterUpdateSlowdown = 1.2;
/// The number of blocks that share each such load is the smaller one for fewer channels than that.
inline constexpr int64_t kShortFftRun = 3;
inline constexpr int64_t kLongFftRun = 6;
/// One operand of a tile, or the spectra of the blocks that are held at once, fill this fraction of the cache.
inline constexpr double kFftOperandCaches = 0.125;
inline constexpr int64_t kMaxFftBlocksAtOnce = 24;
/// Each call transforms the filters' gradient back, which takes this many images to pay for.
inline constexpr int64_t kFftGradientTileRows = 10;
/// Filters with fewer cells than this seldom go by FFT.
inline constexpr int64_t kMinFftFilterArea = 25;
/// A thread spends at most this much on the spectra of the filters and of one image.
inline constexpr int64_t kMaxFftBytes = 32 << 20;
/// A term of a sparse sum takes as long as this many terms of a GEMM, which serves all lanes at once.
inline constexpr int64_t kGemmTermsPerSparseTerm = 8;

// Convolutions by Winograd's method.

/// Transforming takes this long for each point and vector: of pixels, of outputs, of filters and of their gradient.
inline constexpr double kCyclesPerPixelPoint = 6.5;
inline constexpr double kCyclesPerOutputPoint = 4;
inline constexpr double kCyclesPerFilterPoint = 5;
inline constexpr double kCyclesPerGradientPoint = 12;
/// The products reach this fraction of the peak.
inline constexpr double kWinogradProductSpeed = 0.85;
/// A run has about as many blocks as its operands have channels, but at least the first number and at most the second.
inline constexpr int64_t kMinWinogradRun = 16;
inline constexpr int64_t kMaxWinogradRun = 64;
/// A run may be longer still if its transformed blocks take at most this much.
inline constexpr int64_t kMaxWinogradRunBytes = 5 << 20;
/// A thread keeps transformed filters up to this size. Larger ones are quicker to transform again than to fetch.
inline constexpr int64_t kMaxKeptFilterBytes = 1 << 20;
/// Filters that are not kept are transformed in pieces of this size.
inline constexpr int64_t kFilterPieceBytes = 150 << 10;

// Other ops.

/// A cyclic sum makes both its passes over a block of this size, while that is in the first-level cache.
inline constexpr int64_t kCyclicSumBlockBytes = 12 << 10;
/// The gradient of a gather is summed in a table of doubles if that is at most this large.
inline constexpr int64_t kMaxScatterTableBytes = 512 << 10;

}  // namespace plait::tuning
