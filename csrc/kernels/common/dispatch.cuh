// Turns run-time choices into template arguments of a generic lambda.
#pragma once

#include <stdexcept>

#include "kernels/common/numeric.cuh"

namespace gpuops {

// Calls body<T>() with the floating-point type that `dtype` names.
template <typename Body>
void dispatch_floating(Dtype dtype, Body&& body) {
  switch (dtype) {
    case Dtype::kFloat16:
      return body.template operator()<__half>();
    case Dtype::kBFloat16:
      return body.template operator()<__nv_bfloat16>();
    case Dtype::kFloat32:
      return body.template operator()<float>();
    case Dtype::kFloat64:
      return body.template operator()<double>();
    default:
      throw std::logic_error("gpuops: no kernel for this dtype");
  }
}

// Calls body<T>() with the type that `dtype` names, except that every byte is unsigned.
template <typename Body>
void dispatch_any(Dtype dtype, Body&& body) {
  switch (dtype) {
    case Dtype::kUInt8:
    case Dtype::kInt8:
      return body.template operator()<uint8_t>();
    case Dtype::kInt16:
      return body.template operator()<int16_t>();
    case Dtype::kInt32:
      return body.template operator()<int32_t>();
    case Dtype::kInt64:
      return body.template operator()<int64_t>();
    default:
      return dispatch_floating(dtype, body);
  }
}

// Calls body<value>(), where `value` is a power of two from kMin to kMax.
template <int kMin, int kMax, typename Body>
void dispatch_power_of_two(int value, Body&& body) {
  if (value == kMin) return body.template operator()<kMin>();
  if constexpr (kMin < kMax) {
    dispatch_power_of_two<2 * kMin, kMax>(value, body);
  } else {
    throw std::logic_error("gpuops: no kernel for this size");
  }
}

}  // namespace gpuops
