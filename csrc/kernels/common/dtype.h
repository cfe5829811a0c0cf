#pragma once

#include <cstdint>

namespace gpuops {

// A bool is a kUInt8.
enum class Dtype : uint8_t {
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64
};

constexpr int size_of(Dtype dtype) {
  switch (dtype) {
    case Dtype::kUInt8:
    case Dtype::kInt8:
      return 1;
    case Dtype::kInt16:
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

constexpr bool is_floating(Dtype dtype) { return dtype <= Dtype::kFloat64; }

// The type in which values are summed.
constexpr Dtype accumulator_of(Dtype dtype) {
  if (!is_floating(dtype)) return Dtype::kInt64;
  return dtype == Dtype::kFloat64 ? Dtype::kFloat64 : Dtype::kFloat32;
}

// Calls body<Bits>() with the unsigned type of that many bytes.
template <typename Body>
void dispatch_bits(int bytes, const Body& body) {
  if (bytes == 1) return body.template operator()<uint8_t>();
  if (bytes == 2) return body.template operator()<uint16_t>();
  if (bytes == 4) return body.template operator()<uint32_t>();
  return body.template operator()<uint64_t>();
}

}  // namespace gpuops
