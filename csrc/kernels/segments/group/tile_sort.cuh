// A block's stable sort of up to kBucketTile keys by one digit, in shared memory.
#pragma once

#include <cub/block/block_scan.cuh>

#include "kernels/common/integer_math.h"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {

inline constexpr int kBucketWarps = kBucketThreads / kWarpSize;
static_assert(kMaxBuckets == 2 * kBucketThreads, "a thread owns two digit values");

struct SortedTile {
  using Scan = cub::BlockScan<uint32_t, kBucketThreads, cub::BLOCK_SCAN_WARP_SCANS>;

  union {
    uint32_t words[kBucketTile];
    uint16_t warp_counts[kBucketWarps][kMaxBuckets];
    uint32_t warp_count_pairs[kBucketWarps][kMaxBuckets / 2];
  };
  uint16_t starts[kMaxBuckets + 2];  // of each digit value in `words`, and then their end
  Scan::TempStorage scan;
};

// One thread's keys. Each warp has a contiguous part of the tile, which keeps the sort stable.
// The kernels are bound by integer instructions, so only a batch of items gets a branch.
class TileSort {
 public:
  static constexpr int kBatch = 4;
  uint32_t keys[kBucketItems];

  // A digit is below `values`.
  __device__ TileSort(int size, uint32_t values) : size_(size), values_(values) {
    const int part = round_up(ceil_div(size, kBucketWarps), kBatch * kWarpSize);
    // The shuffle shows the compiler that the warp's branches on this do not diverge.
    const int begin = __shfl_sync(~0U, threadIdx.x / kWarpSize * part, 0);
    in_warp_ = min(size - begin, part);
    first_ = begin + threadIdx.x % kWarpSize;
  }

  __device__ int index_of(int item) const { return first_ + item * kWarpSize; }

  // Items from the tile's size on are filler. They must have the last digit value to be sorted.
  template <typename Visit>
  __device__ __forceinline__ void for_each_item(const Visit& visit) const {
#pragma unroll
    for (int first = 0; first < kBucketItems; first += kBatch) {
      if (first * kWarpSize >= in_warp_) break;
#pragma unroll
      for (int item = first; item < first + kBatch; ++item) visit(item);
    }
  }

  // The whole block calls each of these. This one leaves the keys in `tile.words` if they are in
  // order. One look at each warp's first keys settles most tiles.
  __device__ __forceinline__ bool is_in_order(SortedTile& tile) const {
    const uint32_t previous = __shfl_up_sync(~0U, keys[0], 1);
    if (__syncthreads_or(first_ < size_ && previous > keys[0])) return false;
    for_each_item([&](int item) { tile.words[index_of(item)] = keys[item]; });
    __syncthreads();
    bool descends = false;
    for (int at = threadIdx.x + 1; at < size_; at += kBucketThreads) {
      descends |= tile.words[at - 1] > tile.words[at];
    }
    return !__syncthreads_or(descends);
  }

  // Leaves `word_of(item)` of each key at its place in `tile.words`.
  template <typename DigitOf, typename WordOf>
  __device__ __forceinline__ void sort_into(SortedTile& tile, const DigitOf& digit_of,
                                            const WordOf& word_of) const {
    const int warp = threadIdx.x / kWarpSize;
    for (uint32_t pair = threadIdx.x % kWarpSize; 2 * pair < values_; pair += kWarpSize) {
      tile.warp_count_pairs[warp][pair] = 0;
    }
    uint32_t places[kBucketItems];
    for_each_item([&](int item) { places[item] = rank_in_warp(tile, digit_of(keys[item])); });
    __syncthreads();
    count_starts(tile);
    for_each_item([&](int item) { places[item] += tile.warp_counts[warp][digit_of(keys[item])]; });
    __syncthreads();
    for_each_item([&](int item) { tile.words[places[item]] = word_of(item); });
    __syncthreads();
  }

 private:
  // How many of the warp's keys so far have this digit, those of lower lanes included. A match
  // takes a step for each distinct value, so only the few digits that collide go into it.
  __device__ static uint32_t rank_in_warp(SortedTile& tile, uint32_t digit) {
    const int warp = threadIdx.x / kWarpSize;
    __syncwarp();
    const uint32_t before = tile.warp_counts[warp][digit];
    __syncwarp();
    atomicAdd(&tile.warp_count_pairs[warp][digit / 2], 1U << digit % 2 * 16);
    __syncwarp();
    const bool collides = tile.warp_counts[warp][digit] > before + 1;
    const uint32_t peers = __match_any_sync(~0U, collides ? digit : ~0U);
    return before + (collides ? __popc(peers & ((1U << threadIdx.x % kWarpSize) - 1)) : 0);
  }

  // Turns each warp's count of a digit value into the place of its first such key. Two 16-bit
  // counts are added as one word, since no sum exceeds the tile.
  __device__ void count_starts(SortedTile& tile) const {
    const uint32_t pair = threadIdx.x;
    const bool has_pair = 2 * pair < values_;
    uint32_t counts = 0;
    if (has_pair) {
#pragma unroll 8
      for (int warp = 0; warp < kBucketWarps; ++warp) counts += tile.warp_count_pairs[warp][pair];
    }
    uint32_t even_start;
    SortedTile::Scan(tile.scan).ExclusiveSum((counts & 0xffff) + (counts >> 16), even_start);
    if (has_pair) {
      const uint32_t odd_start = even_start + (counts & 0xffff);
      tile.starts[2 * pair] = even_start;
      if (2 * pair + 1 < values_) tile.starts[2 * pair + 1] = odd_start;
      uint32_t starts = odd_start << 16 | even_start;
#pragma unroll 8
      for (int warp = 0; warp < kBucketWarps; ++warp) {
        const uint32_t in_warp = tile.warp_count_pairs[warp][pair];
        tile.warp_count_pairs[warp][pair] = starts;
        starts += in_warp;
      }
    }
    if (threadIdx.x == 0) tile.starts[values_] = size_;
    __syncthreads();
  }

  int size_;
  uint32_t values_;
  int in_warp_;  // keys
  int first_;
};

}  // namespace gpuops::segments
