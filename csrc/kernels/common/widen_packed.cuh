#pragma once

#include "kernels/common/numeric.cuh"
#include "kernels/common/vector.cuh"

namespace gpuops {

template <typename T, int kSize>
__device__ void widen(const Packed<T, kSize>& packed, Accumulator<T>* values) {
  if constexpr (std::is_same_v<T, __nv_bfloat16> && kSize > 1) {
    // One instruction a value, where converting them singly takes two for the upper half.
    unsigned pairs[kSize / 2];
    memcpy(pairs, packed.units, sizeof(pairs));
#pragma unroll
    for (int i = 0; i < kSize / 2; ++i) {
      values[2 * i] = __uint_as_float(pairs[i] << 16);
      values[2 * i + 1] = __uint_as_float(pairs[i] & 0xffff0000);
    }
  } else {
    const Vector<T, kSize> elements = packed.unpack();
#pragma unroll
    for (int i = 0; i < kSize; ++i) values[i] = widen(elements[i]);
  }
}

}  // namespace gpuops
