// For kernels that gather rows, and are bound by instructions and by the L2.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/common/vector.cuh"

namespace gpuops {

// Steps in bytes save an instruction for each row.
template <typename T>
__device__ T* stepped(T* first, uint32_t steps, uint64_t step_bytes) {
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(first) + steps * step_bytes);
}

// Hides how an address or a step came about, which the compiler would work out anew for each use.
template <typename T>
__device__ T opaque(T value) {
  static_assert(sizeof(T) == sizeof(uint64_t));
  asm("" : "+l"(value));
  return value;
}

// Leaves the L2 to the rows that are gathered. The vector is one word.
template <typename T, int kSize>
__device__ void store_streaming(T* address, const Vector<T, kSize>& vector) {
  Word<sizeof(vector)> word;
  memcpy(&word, &vector, sizeof(word));
  __stcs(reinterpret_cast<decltype(word)*>(address), word);
}

}  // namespace gpuops
