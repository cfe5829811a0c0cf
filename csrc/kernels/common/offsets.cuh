#pragma once

#include "kernels/common/strided_layout.h"

namespace gpuops {

// The offsets of the indices first, first + step, ... The usual layout gets straight-line code.
template <typename Index, int kCount>
__device__ void offsets_of(const StridedLayout& layout, Index first, uint32_t step,
                           int64_t (&offsets)[kCount]) {
  if (layout.rank == 1) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) offsets[i] = (first + i * step) * layout.dims[0].stride;
  } else if constexpr (sizeof(Index) == sizeof(uint32_t)) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) offsets[i] = layout.offset_of<Index>(first + i * step);
  } else {
    // A 64-bit division is long. Shifting the results along keeps one copy of it, and them in
    // registers.
#pragma unroll 1
    for (int i = 0; i < kCount; ++i) {
#pragma unroll
      for (int k = 1; k < kCount; ++k) offsets[k - 1] = offsets[k];
      offsets[kCount - 1] = layout.offset_of<Index>(first + i * step);
    }
  }
}

}  // namespace gpuops
