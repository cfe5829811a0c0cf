#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/common/device_limits.h"
#include "kernels/common/dtype.h"
#include "kernels/common/strided_layout.h"

namespace gpuops {

constexpr int vector_capacity(Dtype dtype) { return kMaxVectorBytes / size_of(dtype); }

// Finds the most elements, a power of two up to 16, that vectors can have and all stay aligned.
class Alignment {
 public:
  Alignment(uintptr_t address, Dtype dtype) : counts_(address / size_of(dtype)) {}
  Alignment(const void* data, Dtype dtype) : Alignment(reinterpret_cast<uintptr_t>(data), dtype) {}

  // The dim along which the vectors lie.
  Alignment& along(int64_t size, int64_t stride) { return stepping(stride == 1 ? size : 1); }

  Alignment& stepping(int64_t stride) {
    counts_ |= static_cast<uint64_t>(stride);
    return *this;
  }

  Alignment& stepping(const StridedLayout& layout, int first_dim = 0) {
    for (int dim = first_dim; dim < layout.rank; ++dim) stepping(layout.dims[dim].stride);
    return *this;
  }

  [[nodiscard]] int elements() const { return 1 << std::countr_zero(counts_ | kMaxVectorBytes); }

 private:
  uint64_t counts_;  // the OR of everything that the vector must divide
};

}  // namespace gpuops
