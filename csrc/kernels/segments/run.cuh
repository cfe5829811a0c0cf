#pragma once

#include "kernels/common/reducers.cuh"

namespace gpuops::segments {

// A thread's columns of what `count` values have been reduced to.
template <typename Reducer, int kVector>
struct Run {
  using Value = typename Reducer::Value;

  Value values[kVector];
  uint32_t count;

  __device__ static Run empty() {
    Run run{.count = 0};
#pragma unroll
    for (int k = 0; k < kVector; ++k) run.values[k] = Reducer::identity();
    return run;
  }

  __device__ void join(const Run& other) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) values[k] = Reducer::combine(values[k], other.values[k]);
    count += other.count;
  }

  // A float64 reciprocal is exact enough to round as a float32 division would. Eight divisions
  // would make the unrolled loop around them three times as long.
  __device__ void divide_by_count() {
    const double reciprocal = 1.0 / count;
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      values[k] = std::is_same_v<Value, float> ? values[k] * reciprocal : values[k] / count;
    }
  }
};

}  // namespace gpuops::segments
