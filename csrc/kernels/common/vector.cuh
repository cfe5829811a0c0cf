#pragma once

#include "kernels/common/device_limits.h"

namespace gpuops {

// Adjacent elements, aligned so that copying them takes the widest loads and stores.
template <typename T, int kSize>
struct alignas(sizeof(T) * kSize < kMaxVectorBytes ? sizeof(T) * kSize : kMaxVectorBytes) Vector {
  T elements[kSize];

  __device__ T& operator[](int i) { return elements[i]; }
  __device__ const T& operator[](int i) const { return elements[i]; }
};

// The built-in type that moves this many bytes in one instruction.
template <int kBytes>
struct WordOf {
  using Type = uint4;
};
template <>
struct WordOf<8> {
  using Type = uint2;
};
template <>
struct WordOf<4> {
  using Type = unsigned;
};
template <>
struct WordOf<2> {
  using Type = unsigned short;
};
template <>
struct WordOf<1> {
  using Type = unsigned char;
};
template <int kBytes>
using Word = typename WordOf<kBytes>::Type;

// A vector as it was loaded. Holding words keeps two half values in each register, and puts off
// their unpacking, which would wait for the load, until they are used.
template <typename T, int kSize>
struct Packed {
  using Unit = Word<sizeof(T) * kSize>;
  static constexpr int kUnits = sizeof(T) * kSize / sizeof(Unit);
  Unit units[kUnits];

  __device__ void load(const T* address) {
    __builtin_assume(__isGlobal(address));
#pragma unroll
    for (int i = 0; i < kUnits; ++i) units[i] = reinterpret_cast<const Unit*>(address)[i];
  }

  // For data that the kernel never writes. The compiler may move such loads ahead of any store.
  __device__ void load_read_only(const T* address) {
#pragma unroll
    for (int i = 0; i < kUnits; ++i) units[i] = __ldg(reinterpret_cast<const Unit*>(address) + i);
  }

  __device__ Vector<T, kSize> unpack() const {
    Vector<T, kSize> vector;
    memcpy(&vector, units, sizeof(vector));
    return vector;
  }
};

template <typename T, int kSize>
__device__ void store(T* address, const Vector<T, kSize>& vector) {
  using Unit = typename Packed<T, kSize>::Unit;
  Packed<T, kSize> packed;
  memcpy(packed.units, &vector, sizeof(vector));
#pragma unroll
  for (int i = 0; i < packed.kUnits; ++i) reinterpret_cast<Unit*>(address)[i] = packed.units[i];
}

// Keeps data in flight without the registers to hold it.
__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

}  // namespace gpuops
