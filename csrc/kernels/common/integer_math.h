#pragma once

#include <cstdint>

#include "kernels/common/host_device.h"

namespace gpuops {

GPUOPS_HOST_DEVICE constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

GPUOPS_HOST_DEVICE constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// For values that are not negative. On a GPU, 64-bit division takes several times as long.
template <typename Index>
GPUOPS_HOST_DEVICE constexpr Index divide(Index value, Index divisor) {
  if (static_cast<uint64_t>(value | divisor) > UINT32_MAX) return value / divisor;
  return static_cast<uint32_t>(value) / static_cast<uint32_t>(divisor);
}

}  // namespace gpuops
