// A small sort for a whole block, in shared memory.
#pragma once

#include <cstdint>

#include "kernels/common/device_limits.h"

namespace gpuops {

// Sorts distinct items, using `spare` too, and returns the list that holds them. An item's place is
// the number of lesser ones: first counted in a warp's run, then searched for in the run beside it.
template <typename Item>
__device__ __forceinline__ const Item* sort_items(Item* items, Item* spare, uint32_t count,
                                                  uint32_t thread, uint32_t threads) {
  for (uint32_t i = thread; i < count; i += threads) {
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
    for (uint32_t i = thread; i < count; i += threads) {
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

}  // namespace gpuops
