#pragma once

#include <cstdint>

namespace gpuops {

enum class Dtype : uint8_t { kFloat16, kBFloat16, kFloat32, kFloat64, kInt32, kInt64 };

constexpr int size_of(Dtype dtype) {
  switch (dtype) {
    case Dtype::kFloat16:
    case Dtype::kBFloat16:
      return 2;
    case Dtype::kFloat32:
    case Dtype::kInt32:
      return 4;
    case Dtype::kFloat64:
    case Dtype::kInt64:
      return 8;
  }
  return 0;
}

// The type in which values of a floating-point type are summed.
constexpr Dtype accumulator_of(Dtype dtype) {
  return dtype == Dtype::kFloat64 ? Dtype::kFloat64 : Dtype::kFloat32;
}

}  // namespace gpuops
