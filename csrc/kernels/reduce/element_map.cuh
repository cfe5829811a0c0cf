#pragma once

#include "kernels/common/reducers.cuh"
#include "kernels/reduce/problem.h"

namespace gpuops::reduce {

// The operators' maps. They are chosen at run time, at the cost of a branch for several values.
struct ElementMap {
  Map map;
  bool reverses;
  bool has_signed_bytes = false;  // They are read as unsigned ones, which spares their kernels.
  bool is_identity = map == Map::kIdentity && !reverses && !has_signed_bytes;

  template <typename T, int kSize>
  __device__ void apply(T (&values)[kSize]) const {
    if (is_identity) return;
#pragma unroll
    for (T& value : values) {
      if constexpr (std::is_integral_v<T>) {
        if (has_signed_bytes) value = static_cast<int8_t>(value);
      }
      if (map == Map::kSquare) value = multiply(value, value);
      if (map == Map::kAbs) value = abs(value);
      if (reverses) value = reversed(value);
    }
  }

  // Calls body(map). For narrow integers that it keeps in range, the map's fields are compile-time
  // constants, so the compiler compares in their width and not in the accumulator's 64 bits.
  template <typename In, typename Body>
  __device__ __forceinline__ auto specialize(const Body& body) const {
    if constexpr (std::is_integral_v<In> && sizeof(In) < sizeof(int64_t)) {
      const auto with_sign = [&](bool is_signed) {
        return reverses ? body(ElementMap{Map::kIdentity, true, is_signed})
                        : body(ElementMap{Map::kIdentity, false, is_signed});
      };
      if (map == Map::kIdentity) {
        return sizeof(In) == 1 && has_signed_bytes ? with_sign(true) : with_sign(false);
      }
    }
    return body(*this);
  }
};

}  // namespace gpuops::reduce
