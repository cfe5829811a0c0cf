// A block's selection among items that it can go through several times.
#pragma once

#include "kernels/select/histogram.cuh"

namespace gpuops::select {

template <typename Item>
struct Kept {
  uint32_t count;
  Item bound;  // every item up to it was kept, and no other
};

namespace detail {

__device__ inline int bit_width(uint64_t value) { return 64 - __clzll(value); }
__device__ inline int bit_width(__uint128_t value) {
  const auto high = static_cast<uint64_t>(value >> 64);
  return high ? 64 + bit_width(high) : bit_width(static_cast<uint64_t>(value));
}

}  // namespace detail

// Puts the best k items in `list`, in any order, with as many of the next as come with them and
// fit in `room`. `for_each(bound, visit)` visits each of the thread's items, and may leave out
// those above the bound. At least k are within the first `bound`. Unless they `may_fit`, the first
// round does not try to list them.
//
// While too many are within it, a histogram narrows the range [low, bound] of the k-th item. Its
// bins span only the items in that range, so the next round tells equal keys apart by position.
template <typename Item, typename ForEach>
__device__ __forceinline__ Kept<Item> keep_best(const ForEach& for_each, uint32_t k, Item bound,
                                                bool may_fit, Item* list, uint32_t room,
                                                uint32_t* bins) {
  __shared__ uint32_t count;
  __shared__ Item least_of_warp[kWarpSize];
  __shared__ Item most_of_warp[kWarpSize];
  const uint32_t lane = threadIdx.x % kWarpSize;
  const int bin_bits = __ffs(blockDim.x * kBinsPerThread) - 1;
  OwnBins& own_bins = reinterpret_cast<OwnBins*>(bins)[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) count = 0;
  __syncthreads();

  Item low = 0;
  uint32_t below_low = 0;
  while (true) {
    Item least = bound;
    Item most = low;
    for_each(bound, [&](Item item) {
      if (item > bound) return;
      if (may_fit) {
        if (const uint32_t place = atomicAdd(&count, 1); place < room) list[place] = item;
      }
      if (item < least && item >= low) least = item;
      if (item > most) most = item;
    });
    least = warp_min(least);
    most = warp_max(most);
    if (lane == 0) {
      least_of_warp[threadIdx.x / kWarpSize] = least;
      most_of_warp[threadIdx.x / kWarpSize] = most;
    }
    own_bins = {};
    __syncthreads();
    if (may_fit && count <= room) return {count, bound};

    const uint32_t warp = lane % (blockDim.x / kWarpSize);
    low = warp_min(least_of_warp[warp]);
    bound = warp_max(most_of_warp[warp]);
    const int shift = max(detail::bit_width(bound - low) - bin_bits, 0);
    for_each(bound, [&](Item item) {
      if (item - low > bound - low) return;
      atomicAdd(bins + static_cast<uint32_t>((item - low) >> shift), 1);
    });
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    const Bin bin = find_bin(own_bins, k - below_low);
    below_low += bin.before;
    low += Item{bin.number} << shift;
    if (const Item rest = (Item{1} << shift) - 1; rest < bound - low) bound = low + rest;
    may_fit = below_low + bin.count <= room;
  }
}

}  // namespace gpuops::select
