// Every tuned constant of the reduction engine, with its reason. Measured on an H100.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/device_limits.h"
#include "kernels/common/host_device.h"

namespace gpuops::reduce {

inline constexpr int kBlockThreads = 256;
// One block merges this many partials in a few µs, which is a percent of such a reduction.
inline constexpr int64_t kMaxSplits = 32'768;
// Any more are first merged in groups, which one warp of each block of that launch finishes.
inline constexpr int kMergeGroup = 2048;
// Together, just under the promised workspace of 1% of the input plus 4 MB.
inline constexpr int kInputBytesPerWorkspaceByte = 128;
inline constexpr int kFreeWorkspaceBytes = 3'900'000;

// ---- Choosing a strategy

// Up to here a thread would have too few bytes in flight with a single output.
inline constexpr int kMaxElementwiseLength = 4;
// Rows just over one piece would leave every other lane of the rows kernel all but idle.
inline constexpr int kMaxShortRowBytes = 256;
// What the memory moves at least. A shorter run is not worth a piece of its own.
inline constexpr int kSectorBytes = 32;
// With fewer outputs that do not even share sectors, a row's own elements coalesce better.
inline constexpr int kMinColumnOutputs = 1024;
// Folding must leave the second stage a small share of the work, and one that it can index.
inline constexpr int kMinFoldLength = 16;
inline constexpr int kMaxFoldedPartials = 1 << 30;
// Up to here, gathering the elements costs less than a second launch.
inline constexpr int kMaxUnfoldedElements = 4096;

// ---- Elementwise

// As many as keep all their loads in registers.
GPUOPS_HOST_DEVICE constexpr int elementwise_outputs(int element_bytes) {
  return element_bytes == 8 ? 4 : 8;
}

// ---- Rows

// One cache line. Finding and copying a piece costs about as much as summing half of one.
inline constexpr int kPieceBytes = 128;
// Shared memory has room for five. Gathering needs the registers of a quarter of the SM.
GPUOPS_HOST_DEVICE constexpr int rows_blocks_per_sm(bool is_one_run) { return is_one_run ? 5 : 4; }
// A further step takes about as long as a second stage.
inline constexpr int kMaxUnsplitSteps = 2;
// Small, so that blocks of the longest short rows still fill an SM.
inline constexpr int kShortRowsThreads = 128;
// A thread takes several short rows only once the GPU is full.
inline constexpr int kShortRowsThreadsPerSm = 2048;

// ---- Gathered

// In longer runs, so few pieces straddle an end that it is quicker to gather those alone.
inline constexpr int64_t kMinRowsRunLength = 256;
// With more blocks the kernel spills, and with fewer loads it is no faster.
inline constexpr int kGatheredLoads = 16;
inline constexpr int kGatheredBlocksPerSm = 3;
// A line has to span this many rows for its hops to use whole sectors.
inline constexpr int kMinRowsInLine = 16;
// With fewer, the short loads cost more than the idle lanes that they save.
inline constexpr int kMinLinesAcross = 8;

// ---- Columns

// Eight logsumexp states would spill.
constexpr int columns_vector(int element_bytes, bool is_log_sum_exp) {
  return std::min(kMaxVectorBytes / element_bytes, is_log_sum_exp ? 4 : 8);
}
// Where vectors are not aligned, a thread takes this many single columns to spread its set-up.
inline constexpr int kColumnsSpread = 4;
inline constexpr int kMinSpreadOutputs = 32;
// The rows that a thread has in flight: 32 registers' worth, or half that for a single column.
GPUOPS_HOST_DEVICE constexpr int columns_batch(int columns) { return columns > 1 ? 8 : 16; }
// Packed rows of less than this come through shared memory.
inline constexpr int kMaxStagedRowBytes = 32;
// One more word puts the teams on different banks.
GPUOPS_HOST_DEVICE constexpr int staged_team_words(int lanes, int element_bytes) {
  return lanes * columns_batch(1) * element_bytes / kMaxVectorBytes + 1;
}

// The most for which the kernel does not spill.
GPUOPS_HOST_DEVICE constexpr int columns_blocks_per_sm(int columns, bool has_wide_state) {
  return columns > 1 && has_wide_state ? 2 : 3;
}
// Chunks grow until this many blocks an SM take the whole input, which is enough to fill the bus.
inline constexpr int kColumnsWaveBlocksPerSm = 2;

// In batches. A long chunk spreads the cost of joining the teams. But a team that reads less than a
// line of each row relies on its neighbours to read the rest soon, so its chunks are short.
constexpr int64_t columns_max_chunk(int vector, int spread, bool is_staged) {
  if (vector > 1) return 32;
  if (is_staged) return 4;
  return spread > 1 ? 8 : 1;
}
// Where the outputs fill this many waves, a thread takes a column of up to this many batches whole.
inline constexpr int kMinUncutWaves = 2;
inline constexpr int kMaxUncutBatches = 32;
// A cache line of each row at least. Blocks that take many batches do better with two.
inline constexpr int kMinVectorLanes = 8;
inline constexpr int kSplitLanes = 16;
inline constexpr int kLaneMultiple = 4;

}  // namespace gpuops::reduce
