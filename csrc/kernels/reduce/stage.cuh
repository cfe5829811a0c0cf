#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/common/sink.cuh"
#include "kernels/reduce/plan.h"
#include "kernels/reduce/tuning.h"

namespace gpuops::reduce {

// The argument of every first-stage kernel.
template <typename ElementMap>
struct Stage {
  const void* in;
  const void* in_end;
  ElementMap map;
  unsigned shared_bytes;  // dynamic
  int64_t splits;
  RowsPlan rows;
  ColumnsPlan columns;
  Shape shape;
  Sink sink;

  // Comes before the first access to memory.
  __device__ void begin() const {
    wait_for_previous_kernel();
    if (sink.partials) let_next_kernel_start();
  }
};

}  // namespace gpuops::reduce
