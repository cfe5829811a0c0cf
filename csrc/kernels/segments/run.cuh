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

  __device__ void divide_by_count() { divide_all(values, count); }
};

}  // namespace gpuops::segments
