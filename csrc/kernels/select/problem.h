// A top-k and a search for neighbours, as sizes, strides and pointers. The CPU code shares them.
#pragma once

#include <cstdint>

#include "kernels/common/dtype.h"
#include "kernels/common/strided_layout.h"

namespace gpuops::select {

// Positions are 32-bit, with room to step past the end.
inline constexpr int64_t kMaxLength = INT32_MAX;

struct TopK {
  Dtype dtype;
  bool largest;
  int64_t slices;
  uint32_t length;
  uint32_t k;
  const void* source;
  StridedLayout starts;  // of the source's slices
  int64_t stride;        // within them
  // The results are contiguous, and have `inner` elements in the dims after the selected one.
  void* values;
  void* indices;
  Dtype index_dtype;
  int64_t inner;

  [[nodiscard]] GPUOPS_HOST_DEVICE int64_t result_start(int64_t slice) const {
    return inner == 1 ? slice * k : slice + divide(slice, inner) * inner * (k - 1);
  }
};

enum class Metric : uint8_t { kL1, kL2, kDot };

struct Points {
  const void* data;
  int64_t count;         // in each batch
  StridedLayout starts;  // of the batches
  int64_t point_stride;
  int64_t column_stride;
};

struct Nearest {
  Dtype dtype;
  Metric metric;
  int64_t batches;
  int64_t width;
  uint32_t k;
  Points queries;
  Points points;
  void* distances;  // contiguous, with k for each query
  int64_t* indices;
};

}  // namespace gpuops::select
