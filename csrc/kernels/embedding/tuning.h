// Every tuned constant of the embedding kernels, with its reason. Measured on Hopper.
#pragma once

#include <cstdint>

#include "kernels/common/device_limits.h"
#include "kernels/embedding/views.h"

namespace gpuops::embedding {

inline constexpr int kBlockThreads = 256;

// ---- Lookup

// Rows that a thread has in flight. Narrow vectors need more to keep the memory bus busy.
constexpr int lookup_rows_per_thread(int vector_bytes) {
  return vector_bytes == kMaxVectorBytes ? 4 : 8;
}
// While all blocks fit on the GPU at once, one row a thread ends sooner.
inline constexpr int kSmallLookupBlocksPerSm = 8;

// ---- Sorts

inline constexpr int kRankSortThreads = 1024;
// The work is quadratic, and here it costs nearly as much as two radix passes.
inline constexpr int kRankSortMaxIds = 8192;

inline constexpr int kRadixThreads = 1024;
inline constexpr int kRadixItems = 8;  // what fits in the 64 registers of such a thread
// Every pass costs two waits for the whole list, so digits are as wide as a block has threads.
inline constexpr int kRadixMaxDigitBits = 10;
// Beyond this many ids for each SM, CUB's higher throughput outweighs its extra launches.
inline constexpr int kRadixMaxSpan = 32 * kRadixThreads;

// ---- Sums of runs

// With 768 threads an SM, this covers the memory's latency twice over.
inline constexpr int kLoadsInFlight = 8;
// 512 bytes of a row. Wider teams are fewer, which shortens the tile and multiplies the partials.
inline constexpr int kMaxLanes = 32;
// The error of a sum grows with this, and with only the logarithm of the rest of its length.
inline constexpr int kMaxChunk = 128;
// Two float32 partials for 64 half-precision rows stay within an eighth of the gradient.
inline constexpr int kMinTile = 64;
// 16 KB of shared memory. The rest of it serves as L1, where the loads in flight land.
inline constexpr int kMaxTile = 1024;
inline constexpr int kMaxTeams = kMaxTile / kLoadsInFlight;

// The entries that a thread takes at once. Adding holds their table rows in registers too.
GPUOPS_HOST_DEVICE constexpr int sum_batch(Write write, int in_bytes, int table_bytes) {
  const bool is_crowded = write == Write::kAdd && in_bytes + table_bytes > kMaxVectorBytes;
  return is_crowded ? kLoadsInFlight / 2 : kLoadsInFlight;
}

// The most blocks for which the kernel does not spill.
GPUOPS_HOST_DEVICE constexpr int sum_blocks_per_sm(Write write, int table_bytes) {
  return write == Write::kAdd && table_bytes > kMaxVectorBytes ? 2 : 3;
}

// ---- Bags

// A block lasts as long as its longest bag, so it has few.
inline constexpr int kPoolThreads = 64;
// Each has half a kilobyte of shared memory for its ids.
inline constexpr int kMaxPoolTeams = 32;
// The most for which the kernel does not spill.
GPUOPS_HOST_DEVICE constexpr int pool_blocks_per_sm(int pool_bytes) {
  if (pool_bytes <= 24) return 12;
  return pool_bytes <= 40 ? 10 : 8;
}
// A bag of twice this many ids is cut into chunks. That decides its bits, so no plan may vary it.
inline constexpr int kBagChunk = 64;
// Likewise fixed: the partials that one merge takes. Three merges then cover 2^28 ids.
inline constexpr int kBagFanIn = 128;
// Ids that a thread lists, or whose dot products a team has in flight.
inline constexpr int kMembersPerThread = 4;

// What a thread holds of a bag: its columns, in max mode their positions, and one more word.
constexpr int pool_bytes(int vector, int sum_bytes, bool is_max) {
  return static_cast<int>(round_up(vector * (sum_bytes + (is_max ? 4 : 0)) + 4, sum_bytes));
}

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

// ---- Zeros of a dense gradient

// What the memory bus can write while one pass of a small sort waits on its barriers.
inline constexpr int64_t kZeroBytesPerSortPass = 40 << 20;
// Searching for the missed rows pays only if rows are long and a good share of them is hit.
inline constexpr int kSelectiveZeroMinRowBytes = 256;
inline constexpr int kSelectiveZeroMaxRowsPerId = 4;

}  // namespace gpuops::embedding
