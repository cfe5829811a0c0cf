// Every tuned constant of the selections, with its reason. Measured on an H100.
#pragma once

#include <cstdint>

#include "kernels/common/device_limits.h"
#include "kernels/common/host_device.h"

namespace gpuops::select {

// ---- Tournaments, for short slices

// A team replays a chunk with a lane for each element, so a slice is at most a square of lanes.
inline constexpr int kMinLanes = 4;
inline constexpr int kMaxTournamentLength = kWarpSize * kWarpSize;
// Each winner takes a round. Past this, selecting them all at once is faster.
inline constexpr int kMaxTournamentK = 48;
inline constexpr int kTournamentThreads = 128;

// ---- A block for each slice

// Two lists of the best items, and the chunks' maxima, fit in shared memory.
constexpr int max_block_k(int key_bytes) { return key_bytes == 8 ? 512 : 2048; }
constexpr int max_shared_maxima(int key_bytes) { return key_bytes == 8 ? 4096 : 8192; }
// A list has room for somewhat more than k, so that one histogram mostly gets close enough.
constexpr int64_t room_for(int64_t k) { return k + (k < 256 ? k : 256) / 2 + 32; }
// A chosen chunk is read again, and is looked at more often than a maximum when the slice is
// sorted.
inline constexpr int kChunkElementCost = 2;
inline constexpr int kBinsPerThread = 4;
inline constexpr int kMinBlockThreads = 64;
inline constexpr int kMaxBlockThreads = 1024;
// Where there are slices enough, small blocks wait less at their barriers.
inline constexpr int kItemsPerThread = 16;
inline constexpr int kLoadsInFlight = 4;
// With fewer slices than this for each SM, blocks that read a whole one would leave SMs idle.
inline constexpr int kMinSlicesPerSm = 3;
// One block reads this much in less time than a second launch takes.
inline constexpr int kMaxLoneBlockBytes = 64 << 10;
inline constexpr int kMaximaThreads = 256;

// ---- Radix selection, for a large k

inline constexpr int kDigitBits = 11;
inline constexpr int kRadixThreads = (1 << kDigitBits) / kBinsPerThread;
inline constexpr int kRadixBlocksPerSm = 4;
// What its workspace holds for each pass of a slice, and for each tile.
inline constexpr int kHistogramBytes = 4 << kDigitBits;
inline constexpr int kCutBytes = 16;
inline constexpr int kCountsBytes = 8;
// A shorter slice would weigh little more than its histograms, and one pass sorts it.
inline constexpr int kMinRadixLength = 24 << 10;

// ---- Sorting all

// Once k is this share of a slice, selecting first saves less than it costs.
constexpr int sorts_from_one_in(bool fits_block) { return fits_block ? 4 : 2; }

// ---- Neighbours

inline constexpr int kSearchThreads = 256;
inline constexpr int kSearchBlocksPerSm = 2;
// A lane's distances fill half its registers: two sums for each query of its warp and each of its
// points.
inline constexpr int kPointsPerLane = 4;
inline constexpr int kTilePoints = kPointsPerLane * kWarpSize;
GPUOPS_HOST_DEVICE constexpr int queries_per_warp(int sum_bytes) { return 32 / sum_bytes; }
GPUOPS_HOST_DEVICE constexpr int queries_per_block(int sum_bytes) {
  return queries_per_warp(sum_bytes) * kSearchThreads / kWarpSize;
}
// The columns that are staged at once, and summed as one run.
GPUOPS_HOST_DEVICE constexpr int stage_depth(int sum_bytes) { return 128 / sum_bytes; }
// The lists of a block's queries fit in shared memory. More neighbours take further passes.
inline constexpr int kMaxNeighboursPerPass = 128;
// With fewer in a block, its lists would keep most distances and leave the work to their merge.
inline constexpr int kMinPointsPerNeighbour = 4;

}  // namespace gpuops::select
