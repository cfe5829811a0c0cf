// Every tuned constant of the broadcast kernels, with its reason. Measured on an H100.
#pragma once

#include <cstdint>

#include "kernels/common/host_device.h"

namespace gpuops::broadcast {

inline constexpr int kBlockThreads = 256;
// The unit of a vector load. Four elements of every dtype let operands of mixed dtypes line up.
inline constexpr int kQuad = 4;
// Quads of each operand that a forward thread has in flight.
inline constexpr int kQuadsInFlight = 4;
inline constexpr int kValuesInFlight = kQuad * kQuadsInFlight;

inline constexpr int kPlainMapBlocksPerSm = 5;
// Nothing of a block's is in flight while it computes, so it asks a later one's values into the L2.
// Twice as far ahead, those of float32 operands are gone again by the time that they are read.
inline constexpr int kMapBlocksAhead = 400;

// Partial results may take this much, or this share of the operands' bytes.
inline constexpr int64_t kFreeWorkspaceBytes = 24 << 20;
inline constexpr int kOperandBytesPerWorkspaceByte = 4;
// 14 levels of 64 bytes stay within the 1 KB of local memory that CUDA sets aside for a thread.
inline constexpr int kStackLevels = 14;

// ---- Streaming reductions

// Long reductions are split until each SM has this many threads' worth.
inline constexpr int kStreamThreadsPerSm = 4096;
// The terms that a lane takes between shuffles, in two batches of loads. One would leave finding
// the row as dear as reducing it.
inline constexpr int kRowRun = 2 * kValuesInFlight;
// The rows of a column that a thread reduces in registers, between visits to its stack.
inline constexpr int kColumnRun = 16;

// ---- Streaming gradients

inline constexpr int kGradientQuads = 2;
inline constexpr int kGradientColumns = kQuad * kGradientQuads;
// A sector of each row at least, for 16-bit operands.
inline constexpr int kMinGradientLanes = 4;
inline constexpr int kGradientBlocksPerSm = 2;
// Rows for each thread. The error of a column's sum grows with the longest.
inline constexpr int kMinGradientChunk = 16;
inline constexpr int kMaxGradientChunk = 32;
inline constexpr int kGradientWaves = 2;
// A thread takes this many rows in the time that finishing split sums would take.
inline constexpr int kRowsPerLaunch = 4;

// A team that walks a row has this many loads of each operand in flight for each lane. It takes a
// few such steps where it can, to spread the cost of finding its place.
GPUOPS_HOST_DEVICE constexpr int row_loads(int vector) { return vector == 1 ? 8 : 4; }
inline constexpr int kMinRowSteps = 2;
inline constexpr int kMaxRowSteps = 8;
inline constexpr int kMinRowLanes = 4;
// Shorter rows do not repay that cost.
constexpr int min_walked_columns(int vector) { return vector == kQuad ? 64 : 128; }
inline constexpr int kRowSweepBlocksPerSm = 4;

// ---- Tiles

inline constexpr int kTileDepth = 32;
inline constexpr int kWideTileLanes = 16;
// Up to here, a tile of four columns wastes less than one of 64.
inline constexpr int kMaxNarrowColumns = 16;
// With less reuse than this, streaming moves as few bytes and idles fewer threads.
inline constexpr int kMinWideTileRows = 16;
inline constexpr int kMinNarrowTileRows = 128;
inline constexpr int kTileBlocksPerSm = 2;

// Up to this depth, staging a tile would cost more than its arithmetic and its stores together.
inline constexpr int kMaxShallowDepth = 8;
inline constexpr int kMinShallowColumns = 64;

// A thread of a wide tile has 64 bytes of states.
GPUOPS_HOST_DEVICE constexpr int tile_rows_per_thread(bool is_narrow, bool has_paired_state) {
  if (is_narrow) return 1;
  return has_paired_state ? 2 : 4;
}

}  // namespace gpuops::broadcast
