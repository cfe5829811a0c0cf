// A block's selection among items that it can go through several times, and its sort of the best.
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
// those above the bound. At least k are within `bound`.
//
// While too many are, a histogram narrows the range of the k-th item. Its bins span only the items
// that are in that range, so equal keys are told apart by their positions in the next round.
template <typename Item, typename ForEach>
__device__ __forceinline__ Kept<Item> keep_best(const ForEach& for_each, uint32_t k, Item bound,
                                                bool may_fit, Item* list, uint32_t room,
                                                uint32_t* bins) {
  __shared__ uint32_t count;
  __shared__ Item warp_ends[2][kWarpSize];
  const uint32_t lane = threadIdx.x % kWarpSize;
  OwnBins& own_bins = reinterpret_cast<OwnBins*>(bins)[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) count = 0;
  __syncthreads();

  Item low = 0;
  uint32_t sure = 0;  // the items below `low`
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
    most = warp_min(bound - most);
    if (lane == 0)
      warp_ends[0][threadIdx.x / kWarpSize] = least, warp_ends[1][threadIdx.x / kWarpSize] = most;
    own_bins = {};
    __syncthreads();
    if (may_fit && count <= room) return {count, bound};

    const uint32_t warp = lane % (blockDim.x / kWarpSize);
    low = warp_min(warp_ends[0][warp]);
    bound -= warp_min(warp_ends[1][warp]);
    const int shift =
        max(detail::bit_width(bound - low) + 1 - __ffs(blockDim.x * kBinsPerThread), 0);
    for_each(bound, [&](Item item) {
      if (item - low <= bound - low)
        atomicAdd(bins + static_cast<uint32_t>((item - low) >> shift), 1);
    });
    __syncthreads();
    if (threadIdx.x == 0) count = 0;
    const Bin bin = find_bin(own_bins, k);
    low += Item{bin.number} << shift;
    if (const Item rest = (Item{1} << shift) - 1; rest < bound - low) bound = low + rest;
    may_fit = bin.before + bin.count <= room - sure;
    sure += bin.before;
    k -= bin.before;
  }
}

// Sorts distinct items, using `spare` too, and returns the list that holds them. An item's place is
// the number of lesser ones: first counted in a warp's run, then searched for in the run beside it.
template <typename Item>
__device__ __forceinline__ const Item* sort_items(Item* items, Item* spare, uint32_t count) {
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    const Item item = items[i];
    const uint32_t first = i / kWarpSize * kWarpSize;
    uint32_t place = first;
#pragma unroll 8
    for (uint32_t other = first; other < min(first + kWarpSize, count); ++other) {
      place += items[other] < item;
    }
    spare[place] = item;
  }
  __syncthreads();
  for (uint32_t run = kWarpSize; run < count; run *= 2) {
    Item* const runs = spare;
    spare = items;
    items = runs;
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
      const Item item = runs[i];
      const uint32_t beside = (i & -run) ^ run;
      const uint32_t end = min(beside + run, count);
      uint32_t after = beside;
      for (uint32_t step = run; step > 0; step /= 2) {
        if (after + step <= end && runs[after + step - 1] < item) after += step;
      }
      spare[(i & ~run) + after - beside] = item;
    }
    __syncthreads();
  }
  return spare;
}

}  // namespace gpuops::select
