// Every tuned constant of the sorts, with its reason. Measured on Hopper.
#pragma once

#include <cstdint>

#include "kernels/common/device_limits.h"
#include "kernels/common/host_device.h"

namespace gpuops::sort {

// ---- Sorting in a block

// The words that a thread holds in registers, with a bit for each in a 32-bit mask.
inline constexpr int kRun = 32;
inline constexpr int kWarpKeys = kWarpSize * kRun;
// Together these give a thread the registers for its run: 64, or 128 with 8-byte keys.
GPUOPS_HOST_DEVICE constexpr int max_block_threads(int key_bytes) {
  return key_bytes <= 2 ? 1024 : 2048 / key_bytes;
}
GPUOPS_HOST_DEVICE constexpr int blocks_per_sm(int key_bytes) { return key_bytes <= 2 ? 1 : 2; }
inline constexpr int kMaxShortKeysLength = max_block_threads(2) * kRun;
// Past this, swapping neighbours would take about as long as sorting by every digit.
inline constexpr int kMaxSettlingRounds = 12;
// Each slice that is not packed has its offsets in shared memory, which shorter ones would fill.
inline constexpr int kMinStridedPitch = 8;
// Enough to overlap their addresses, without the code of a whole run for every dtype.
inline constexpr int kCellsUnrolled = 4;

// Small blocks wait less at their barriers.
inline constexpr int kMinBlockThreads = 128;
// A tile of columns covers two cache lines of each row where that fits, and gives up no sector for
// the sake of more blocks.
inline constexpr int kColumnTileBytes = 256;
inline constexpr int kMinColumnTileBytes = 32;

// ---- Longer slices

// While SMs would be idle, a merge takes less time than a block needs for twice the tile.
inline constexpr int kMinMergedTile = 4096;
inline constexpr int kMergeThreads = 128;
// An odd run keeps neighbours on different banks of shared memory.
inline constexpr int kMergeRun = 17;
inline constexpr int kMergePiece = 2 * kWarpKeys;
static_assert(kMergePiece <= kMergeThreads * kMergeRun);
// The most for which the kernel does not spill.
GPUOPS_HOST_DEVICE constexpr int merge_blocks_per_sm(int word_bytes) {
  return word_bytes == 4 ? 8 : 5;
}
// From here a radix sort's pass for each byte beats the many merges. It takes one slice at a time,
// whereas the merges fill the GPU with several.
constexpr int64_t min_radix_length(int key_bytes, int64_t slices) {
  if (key_bytes <= 2) return slices == 1 ? kMaxShortKeysLength / key_bytes + 1 : 3 << 18;
  return (int64_t{slices == 1 ? 1 : 3} * key_bytes) << 17;
}
// Short keys leave room in a word for their slice's number, which takes one more pass. That beats
// three merges, and any that has to follow the stride of a column.
inline constexpr int kMaxRadixGroup = 256;
inline constexpr int kMinGroupedRowLength = 4 * kMaxShortKeysLength + 1;
// From here a slice fills the GPU alone, so even columns are only read and written together.
inline constexpr int kMinApartLength = 1 << 21;
// A numbered group takes 16 bytes a key. So it is this many keys, or half of all, to stay within
// the promised workspace.
inline constexpr int kFreeGroupKeys = 1 << 20;
inline constexpr int kRadixThreads = 256;

}  // namespace gpuops::sort
