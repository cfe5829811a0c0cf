#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <concepts>
#include <type_traits>

#include "kernels/common/dtype.h"

namespace gpuops {

template <typename T>
using Accumulator =
    std::conditional_t<std::is_integral_v<T>, int64_t,
                       std::conditional_t<std::is_same_v<T, double>, double, float>>;

__device__ inline float widen(__half value) { return __half2float(value); }
__device__ inline float widen(__nv_bfloat16 value) { return __bfloat162float(value); }
__device__ inline float widen(float value) { return value; }
__device__ inline double widen(double value) { return value; }
__device__ int64_t widen(std::integral auto value) { return value; }

template <typename T>
__device__ T narrow(Accumulator<T> value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half_rn(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16_rn(value);
  } else {
    return value;
  }
}

// Reads one value of any floating-point type, sparing a kernel an instantiation for each.
__device__ inline double read_scalar(const void* address, Dtype dtype) {
  switch (dtype) {
    case Dtype::kFloat16:
      return widen(*static_cast<const __half*>(address));
    case Dtype::kBFloat16:
      return widen(*static_cast<const __nv_bfloat16*>(address));
    case Dtype::kFloat32:
      return *static_cast<const float*>(address);
    default:
      return *static_cast<const double*>(address);
  }
}

__device__ inline void write_scalar(void* array, Dtype dtype, int64_t index, double value) {
  switch (dtype) {
    case Dtype::kFloat16:
      static_cast<__half*>(array)[index] = __double2half(value);
      return;
    case Dtype::kBFloat16:
      static_cast<__nv_bfloat16*>(array)[index] = __double2bfloat16(value);
      return;
    case Dtype::kFloat32:
      static_cast<float*>(array)[index] = value;
      return;
    default:
      static_cast<double*>(array)[index] = value;
  }
}

// The same two for integers. A value that is too large wraps.
__device__ inline int64_t read_integer(const void* array, Dtype dtype, int64_t index) {
  if (dtype == Dtype::kInt64) return static_cast<const int64_t*>(array)[index];
  if (dtype == Dtype::kInt32) return static_cast<const int32_t*>(array)[index];
  if (dtype == Dtype::kInt16) return static_cast<const int16_t*>(array)[index];
  if (dtype == Dtype::kInt8) return static_cast<const int8_t*>(array)[index];
  return static_cast<const uint8_t*>(array)[index];
}

__device__ inline void write_integer(void* array, Dtype dtype, int64_t index, int64_t value) {
  switch (size_of(dtype)) {
    case 1:
      static_cast<uint8_t*>(array)[index] = value;
      return;
    case 2:
      static_cast<int16_t*>(array)[index] = value;
      return;
    case 4:
      static_cast<int32_t*>(array)[index] = value;
      return;
    default:
      static_cast<int64_t*>(array)[index] = value;
  }
}

}  // namespace gpuops
