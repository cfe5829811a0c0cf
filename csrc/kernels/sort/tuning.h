// Every tuned constant of the sorts, with its reason. Measured on an H100.
#pragma once

#include <cstdint>

#include "kernels/common/host_device.h"

namespace gpuops::sort {

// ---- Sorting in a block

// The items that a thread sorts in registers. Odd counts keep neighbours on different banks of
// shared memory, and let a length just over a power of two fit the same threads.
inline constexpr int kRunLengths[] = {5, 9, 17, 33};

// Only items of one word leave registers for the longest run.
constexpr int longest_run(int key_bytes) { return key_bytes <= 2 ? 33 : 17; }

// Together these give a thread the registers for its run: 64, or 80 with 8-byte keys.
GPUOPS_HOST_DEVICE constexpr int max_block_threads(int key_bytes) {
  if (key_bytes <= 2) return 1024;
  return key_bytes == 4 ? 512 : 256;
}
GPUOPS_HOST_DEVICE constexpr int blocks_per_sm(int key_bytes) {
  if (key_bytes <= 2) return 1;
  return key_bytes == 4 ? 2 : 3;
}

// Short keys share a word with their position and their sign.
inline constexpr int kMaxShortKeysLength = 1 << 15;

inline constexpr int kStoresInFlight = 4;

// Small blocks wait less at their barriers. They grow up to here only to fill their last warp.
inline constexpr int kMinRowThreads = 128;
inline constexpr int kMaxRowThreads = 256;
// A tile of columns covers two cache lines of each row, where that fits.
inline constexpr int kColumnTileBytes = 256;

// Instructions for each slot of a run: moving it in and out, each level of the sorting network, and
// each merge. A merge also starts with a search.
inline constexpr int kMoveCost = 30;
inline constexpr int kNetworkLevelCost = 6;
inline constexpr int kMergeCost = 14;
inline constexpr int kSearchCost = 100;

// ---- Clusters of blocks

// A short key has no room for a longer position.
constexpr bool takes_clusters(int key_bytes) { return key_bytes > 2; }
// The most that CUDA allows without opting in. A part of a GPU may have room for fewer.
inline constexpr int kMaxCluster = 8;
// Past a pair of blocks, a merge in a cluster is no faster than one through global memory. So more
// pay only where they save the whole workspace, or a pass with the stride of a column.
inline constexpr int kRowCluster = 2;

// ---- Longer slices

inline constexpr int kMergeThreads = 128;
inline constexpr int kMergeRun = 17;
inline constexpr int kMergePiece = kMergeThreads * kMergeRun;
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
// four merges, and any that has to follow the stride of a column.
inline constexpr int kMaxRadixGroup = 256;
inline constexpr int kMinGroupedRowLength = 8 * 17'408 + 1;
inline constexpr int kMinUngroupedLength = 1 << 21;
// A group takes 16 bytes a key. So it is this many keys, or half of all, to stay within the 10
// bytes a key and 16 MB that are promised.
inline constexpr int kFreeGroupKeys = 1 << 20;
inline constexpr int kRadixThreads = 256;

}  // namespace gpuops::sort
