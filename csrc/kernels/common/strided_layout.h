#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/common/host_device.h"
#include "kernels/common/integer_math.h"

namespace gpuops {

// Maps a row-major index to an offset in elements.
struct StridedLayout {
  static constexpr int kMaxRank = 8;
  struct Extent {
    int64_t size;
    int64_t stride;
  };

  int rank = 1;
  Extent dims[kMaxRank] = {{1, 0}};  // innermost first

  static StridedLayout linear(int64_t stride) { return {.dims = {{1, stride}}}; }

  // Empty if more than kMaxRank dims remain after merging.
  static std::optional<StridedLayout> collapse(std::span<const int64_t> sizes,
                                               std::span<const int64_t> strides) {
    StridedLayout layout;
    for (size_t dim = sizes.size(); dim-- > 0;) {
      if (!layout.add_outer(sizes[dim], strides[dim])) return std::nullopt;
    }
    return layout;
  }

  // Merges the new dim with the last if they step through memory as one. False if there is no room.
  bool add_outer(int64_t size, int64_t stride) {
    Extent& last = dims[rank - 1];
    if (size <= 1) return true;
    if (last.size == 1) {
      last = {size, stride};
    } else if (stride == last.stride * last.size) {
      last.size *= size;
    } else if (rank < kMaxRank) {
      dims[rank++] = {size, stride};
    } else {
      return false;
    }
    return true;
  }

  [[nodiscard]] bool steps_by(int64_t stride) const {
    return rank == 1 && dims[0].stride == stride;
  }

  // With a 32-bit index, the sizes must fit 32 bits too.
  template <typename Index>
  [[nodiscard]] GPUOPS_HOST_DEVICE int64_t offset_of(Index index) const {
    int64_t offset = 0;
    int dim = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (; dim < rank - 1; ++dim) {
      const auto size = static_cast<Index>(dims[dim].size);
      const Index outer = divide(index, size);
      offset += (index - outer * size) * dims[dim].stride;
      index = outer;
    }
    return offset + index * dims[dim].stride;
  }
};

}  // namespace gpuops
