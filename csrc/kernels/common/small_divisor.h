#pragma once

#include "kernels/common/integer_math.h"

namespace gpuops {

// Divides by multiplying, while the product of value and divisor is below 2^31.
struct SmallDivisor {
  explicit SmallDivisor(int divisor)
      : divisor(divisor), reciprocal(static_cast<uint32_t>(ceil_div(int64_t{1} << 31, divisor))) {}

  [[nodiscard]] GPUOPS_HOST_DEVICE int quotient(int value) const {
#ifdef __CUDA_ARCH__
    return __umulhi(2 * value, reciprocal);
#else
    return static_cast<int>(int64_t{value} * reciprocal >> 31);
#endif
  }

  int divisor;
  uint32_t reciprocal;
};

}  // namespace gpuops
