#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "kernels/common/host_device.h"

namespace gpuops {

GPUOPS_HOST_DEVICE constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

GPUOPS_HOST_DEVICE constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

constexpr int at_most(int64_t value, int limit) {
  return value < limit ? static_cast<int>(value) : limit;
}

constexpr int64_t power_of_two_above(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

constexpr int64_t power_of_two_below(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)));
}

// The first index below `size` from which `holds` is true, or else `size`.
template <typename Index, typename Predicate>
GPUOPS_HOST_DEVICE Index first_where(Index size, const Predicate& holds) {
  Index first = 0;
  while (first < size) {
    const Index middle = first + (size - first) / 2;
    if (holds(middle)) {
      size = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

// For values that are not negative. nvcc makes this a 32-bit division, several times as fast,
// whenever both values turn out to fit.
template <typename Index>
GPUOPS_HOST_DEVICE constexpr Index divide(Index value, Index divisor) {
  using Unsigned = std::make_unsigned_t<Index>;
  return static_cast<Index>(static_cast<Unsigned>(value) / static_cast<Unsigned>(divisor));
}

}  // namespace gpuops
