#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/common/host_device.h"

namespace gpuops {

// Maps a row-major index below 2^32 to an offset in elements. The innermost dim comes first.
struct StridedLayout {
  static constexpr int kMaxRank = 6;

  int rank = 1;
  uint32_t sizes[kMaxRank] = {1};
  int64_t strides[kMaxRank] = {};

  static StridedLayout linear(int64_t stride) { return {.strides = {stride}}; }

  // Merges the dims that step through memory as one. Empty if more than kMaxRank remain.
  static std::optional<StridedLayout> collapse(std::span<const int64_t> sizes,
                                               std::span<const int64_t> strides) {
    StridedLayout layout;
    for (size_t dim = sizes.size(); dim-- > 0;) {
      if (sizes[dim] <= 1) continue;
      int last = layout.rank - 1;
      if (layout.sizes[last] == 1) {
        layout.strides[last] = strides[dim];
      } else if (strides[dim] != layout.strides[last] * layout.sizes[last]) {
        if (layout.rank == kMaxRank) return std::nullopt;
        last = layout.rank++;
        layout.sizes[last] = 1;
        layout.strides[last] = strides[dim];
      }
      layout.sizes[last] *= static_cast<uint32_t>(sizes[dim]);
    }
    return layout;
  }

  [[nodiscard]] GPUOPS_HOST_DEVICE int64_t offset_of(uint32_t index) const {
    int64_t offset = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int dim = 0; dim < rank - 1; ++dim) {
      offset += (index % sizes[dim]) * strides[dim];
      index /= sizes[dim];
    }
    return offset + index * strides[rank - 1];
  }
};

}  // namespace gpuops
