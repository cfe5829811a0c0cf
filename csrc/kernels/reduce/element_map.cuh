#pragma once

#include "kernels/common/reducers.cuh"
#include "kernels/reduce/problem.h"

namespace gpuops::reduce {

// Reverses the order of values, exactly and in a way that undoes itself. Minima are found as the
// maxima of reversed values, which halves the number of kernels.
template <typename T>
__device__ T reversed(T value) {
  if constexpr (std::is_integral_v<T>) {
    return ~value;
  } else {
    return -value;
  }
}

// The operators' maps. They are chosen at run time, at the cost of a branch for several values.
struct ElementMap {
  Map map;
  bool reverses;
  bool is_identity = map == Map::kIdentity && !reverses;

  template <typename T, int kSize>
  __device__ void apply(T (&values)[kSize]) const {
    if (is_identity) return;
#pragma unroll
    for (T& value : values) {
      if (map == Map::kSquare) value = multiply(value, value);
      if (map == Map::kAbs) value = abs(value);
      if (reverses) value = reversed(value);
    }
  }
};

}  // namespace gpuops::reduce
