// The least and the greatest of a number among lanes.
#pragma once

#include "kernels/common/device_limits.h"
#include "kernels/select/items.h"

namespace gpuops::select {

inline constexpr uint32_t kWholeWarp = ~0U;

// Word by word from the top, among the lanes that are still level. An item has at most 96 bits.
template <typename T>
__device__ T warp_min(T value) {
  T least = 0;
  bool is_level = true;
#pragma unroll
  for (int shift = sizeof(T) == 16 ? 64 : 8 * sizeof(T) - 32; shift >= 0; shift -= 32) {
    const auto own = static_cast<uint32_t>(value >> shift);
    const uint32_t word = __reduce_min_sync(kWholeWarp, is_level ? own : kWorst<uint32_t>);
    is_level &= own == word;
    least |= T{word} << shift;
  }
  return least;
}

template <typename T>
__device__ T warp_max(T value) {
  const T all_bits = kWorst<T> >> (sizeof(T) == 16 ? 32 : 0);
  return warp_min(value ^ all_bits) ^ all_bits;
}

// Teams are aligned runs of `lanes` lanes. The whole warp calls this.
template <typename Rank>
__device__ __forceinline__ Rank team_min(Rank value, uint32_t lanes) {
  if (lanes >= kWarpSize) return warp_min(value);
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    value = min(value, __shfl_xor_sync(kWholeWarp, value, distance));
  }
  return value;
}

}  // namespace gpuops::select
