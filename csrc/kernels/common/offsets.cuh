#pragma once

#include "kernels/common/strided_layout.h"

namespace gpuops {

// For indices that turn out to fit 32 bits. A dim at a time, so that the divisions by its size
// share their set-up.
template <int kCount>
__device__ void offsets_of_small(const StridedLayout& layout, uint32_t first, uint32_t step,
                                 int64_t (&offsets)[kCount]) {
  uint32_t indices[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    indices[i] = first + i * step;
    offsets[i] = 0;
  }
#pragma unroll 1
  for (int dim = 0; dim < layout.rank - 1; ++dim) {
    const uint32_t size = min(layout.dims[dim].size, int64_t{UINT32_MAX});
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const uint32_t outer = indices[i] / size;
      offsets[i] += (indices[i] - outer * size) * layout.dims[dim].stride;
      indices[i] = outer;
    }
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) offsets[i] += indices[i] * layout.dims[layout.rank - 1].stride;
}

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
  } else if (kCount > 1 && first + int64_t{kCount} * step < UINT32_MAX) {
    offsets_of_small(layout, first, step, offsets);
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
