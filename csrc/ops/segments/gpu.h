#pragma once

#include "kernels/segments/launch.h"
#include "ops/common/gpu.h"

namespace gpuops::segments {

inline ScratchSizes scratch_sizes(const Gpu& gpu) {
  return gpu.ask(
      [](auto /*stream*/) { return ScratchSizes{cub_sort_scratch_bytes, row_count_scratch_bytes}; },
      ScratchSizes{});
}

}  // namespace gpuops::segments
