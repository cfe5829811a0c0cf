// Every tuned constant of the engine, with its reason. Measured on Hopper.
#pragma once

#include <cstdint>

#include "kernels/common/device_limits.h"
#include "kernels/segments/problem.h"

namespace gpuops::segments {

inline constexpr int kBlockThreads = 256;

// ---- Lookups

// Words that a thread has in flight. Narrow ones need more to keep the memory bus busy.
constexpr int lookup_words_per_thread(int word_bytes) {
  return word_bytes == kMaxVectorBytes ? 4 : 8;
}
// While all blocks fit on the GPU at once, one word a thread ends sooner.
inline constexpr int kSmallLookupBlocksPerSm = 8;

// ---- Grouping

// A block holds all the ids. With more of them, a hot row would take longer than a sort.
inline constexpr int kSharedRowsIdsPerThread = 8;
inline constexpr int kSharedRowsThreads = 512;
inline constexpr int kMaxSharedRowsIds = kSharedRowsThreads * kSharedRowsIdsPerThread;
// Up to here a block of half the size finishes sooner, and even a tiny table has no row too hot.
inline constexpr int kFewSharedRowsIds = 1024;
inline constexpr int kSharedRowsBlocksPerSm = 2;
// A warp takes up to this many vectors of a row, and has the values of a batch of ids in flight.
inline constexpr int kSharedRowsTile = 128;
inline constexpr int kSharedRowsBatch = 6;  // With more, the widest vectors spill.

inline constexpr int kRankSortThreads = 1024;
// The work is quadratic. It costs as much as a bucket sort at the first of these, and nearly as
// much as two radix passes at the second.
inline constexpr int kRankSortQuickIds = 4096;
inline constexpr int kRankSortMaxIds = 8192;

inline constexpr int kRadixThreads = 1024;
inline constexpr int kRadixItems = 8;  // what fits in the 64 registers of such a thread
// Every pass costs two waits for the whole list, so digits are as wide as a block has threads.
inline constexpr int kRadixMaxDigitBits = 10;
// Beyond this many ids for each SM, CUB's higher throughput outweighs its extra launches.
inline constexpr int kRadixMaxSpan = 32 * kRadixThreads;

// Two blocks an SM overlap each other's waits. With three, the kernels spill.
inline constexpr int kBucketThreads = 512;
inline constexpr int kBucketBlocksPerSm = 2;
inline constexpr int kBucketItems = 16;
inline constexpr int kBucketTile = kBucketThreads * kBucketItems;
// A smaller tile costs a block as much time, and leaves shorter stretches to collect.
inline constexpr int kBucketMinTile = 2048;
// What one scan by a block covers.
inline constexpr int kMaxBuckets = 1 << kRadixMaxDigitBits;
inline constexpr int kBucketMaxTiles = 1024;
inline constexpr int kBucketChunkBytes = 16;
inline constexpr int kBucketTotalsBytes = (2 * kMaxBuckets + 1) * 4;

// ---- Runs

// With 768 threads an SM, this covers the memory's latency twice over.
inline constexpr int kLoadsInFlight = 8;
// 512 bytes of a row. Wider teams are fewer, which shortens the tile and multiplies the partials.
inline constexpr int kMaxLanes = 32;
// The error of a sum grows with this, and with only the logarithm of the rest of its length.
inline constexpr int kMaxChunk = 128;
// Two float32 partials for 64 half-precision rows stay within an eighth of the values.
inline constexpr int kMinTile = 64;
// 16 KB of shared memory. The rest of it serves as L1, where the loads in flight land.
inline constexpr int kMaxTile = 1024;
inline constexpr int kMaxTeams = kMaxTile / kLoadsInFlight;

// The entries that a thread takes at once. Adding holds their table rows in registers too.
GPUOPS_HOST_DEVICE constexpr int run_batch(Write write, int in_bytes, int table_bytes) {
  const bool is_crowded = write == Write::kAdd && in_bytes + table_bytes > kMaxVectorBytes;
  return is_crowded ? kLoadsInFlight / 2 : kLoadsInFlight;
}

// The most blocks for which the kernel does not spill.
GPUOPS_HOST_DEVICE constexpr int run_blocks_per_sm(Write write, int table_bytes) {
  return write == Write::kAdd && table_bytes > kMaxVectorBytes ? 2 : 3;
}

// A writer that needs whole rows, an optimizer, has long code with many waits. More warps with
// short batches hide those best, and keep that code in the instruction cache.
inline constexpr int kWholeRowBatch = 2;
inline constexpr int kWholeRowBlocksPerSm = 4;
inline constexpr int kWholeRowPartialsChunk = 4;

// ---- Pieces

// These two decide a row's bits, so no plan may vary them.
inline constexpr int kPiece = 32;
inline constexpr int kPieceFanIn = 64;
// The most for which the kernel does not spill.
inline constexpr int kPieceBlocksPerSm = 3;
// Snapping to pieces moves a team's ends by up to kPiece entries, which a longer share hides.
inline constexpr int kMaxPieceShare = 64;
inline constexpr int kMaxLoneShare = 32;  // where each entry is a row, and nothing snaps
// 32 KB of shared memory. The rest of it serves as L1, where the loads in flight land.
inline constexpr int kMaxPieceTile = 2048;
inline constexpr int kPieceSlotBytes = 16;
// Rows that are gathered again and again go through the L2 in slices, as wide as a team. Where as
// much is written as is read, less of the L2 is left for them.
inline constexpr int kLoneSliceBytes = 256;
// Narrower rows are merged a column a thread, which has more partials in flight.
inline constexpr int kMinVectorMergeWidth = 32;

// ---- Private tables

// Three blocks fit an SM. At the most rows, that leaves a block two warps.
inline constexpr int kPrivateSharedBytes = 64 << 10;
inline constexpr int kPrivateBlocksPerSm = 3;
inline constexpr int kPrivateMaxRows = 64;
// With fewer, clearing and merging the tables is most of the work.
inline constexpr int kPrivateMinIdsPerRow = 64;
// More rows leave room for fewer threads, so the time lost to that grows as ids x rows x width.
// This is the price of sorting instead, in the same unit: once, and for each id.
inline constexpr int64_t kPrivateCellsPerSort = 150'000'000;
inline constexpr int64_t kPrivateCellsPerSortedId = 750;

// ---- Zeros of an overwritten table

// What the memory bus can write while one pass of a small sort waits on its barriers.
inline constexpr int64_t kZeroBytesPerSortPass = 40 << 20;
// Searching for the missed rows pays only if rows are long and a good share of them is hit.
inline constexpr int kSelectiveZeroMinRowBytes = 256;
inline constexpr int kSelectiveZeroMaxRowsPerId = 4;

}  // namespace gpuops::segments
