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

}  // namespace gpuops
