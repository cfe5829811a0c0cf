// A query's best items so far, in order, which a warp keeps in shared memory.
#pragma once

#include "kernels/select/tuning.h"
#include "kernels/select/warp.cuh"

namespace gpuops::select {

template <typename Rank>
class NeighbourList {
 public:
  using Item = ItemOf<Rank>;

  // No float has the worst rank, so every real item is below this.
  __device__ static Item vacant() { return item_of(kWorst<Rank>, 0); }

  __device__ NeighbourList(Item* items, uint32_t k) : items_(items), k_(k) {}

  // Lane l has the ranks of the points from `first + l * kPointsPerLane`. They are taken best
  // first, so each one that goes in stays for this tile. Those below `lowest` were found by an
  // earlier pass. Returns the rank that a later point has to reach.
  __device__ __forceinline__ Rank take(Rank (&ranks)[kPointsPerLane], uint32_t first, uint32_t end,
                                       Item lowest) const {
    const uint32_t own = first + threadIdx.x % kWarpSize * kPointsPerLane;
#pragma unroll
    for (int j = 0; j < kPointsPerLane; ++j) {
      if (own + j >= end || item_of(ranks[j], own + j) < lowest) ranks[j] = kWorst<Rank>;
    }
    while (true) {
      Rank best = ranks[0];
      uint32_t at = 0;
#pragma unroll
      for (int j = 1; j < kPointsPerLane; ++j) {
        if (ranks[j] < best) best = ranks[j], at = j;
      }
      const Item item = warp_min(item_of(best, own + at));
      const Item last = items_[k_ - 1];
      if (item >= last) return rank_in<Rank>(last);
      insert(item);
#pragma unroll
      for (int j = 0; j < kPointsPerLane; ++j) {
        if (static_cast<uint32_t>(item) == own + j) ranks[j] = kWorst<Rank>;
      }
    }
  }

 private:
  // The worse items move up by one, a warp's worth at a time from the end.
  __device__ __forceinline__ void insert(Item item) const {
    int place = k_ - 1 - threadIdx.x % kWarpSize;
    bool goes_on;
    do {
      const Item before = place > 0 ? items_[place - 1] : 0;
      const bool changes = place >= 0 && item < items_[place];
      goes_on = __all_sync(kWholeWarp, item < before);
      __syncwarp();
      if (changes) items_[place] = item < before ? before : item;
      place -= kWarpSize;
    } while (goes_on);
    __syncwarp();
  }

  Item* items_;
  uint32_t k_;
};

}  // namespace gpuops::select
