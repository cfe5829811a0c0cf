// A bitonic sort of 32-bit words, kRun in each thread of a team. Every comparison puts the
// lesser word first, so the threads that would hold only padding need not exist.
#pragma once

#include "kernels/common/vector.cuh"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {

class BitonicTeam {
 public:
  using Words = uint32_t[kRun];

  // A team is a power of two of lanes, or whole warps. Those need room in `passed` for half of the
  // block's words.
  __device__ BitonicTeam(int member, int threads, void* passed)
      : member_(member), threads_(threads), passed_(passed) {}

  // Sorts the team's words, or each `length` of them if that is under a run. The whole block calls.
  __device__ __forceinline__ void sort(Words& words, int length) const {
    sort_run<1>(words, length);
#pragma unroll 1
    for (int width = 1; width < threads_; width *= 2) {
      compare_with<true>(words, 2 * width - 1, member_ & width);
#pragma unroll 1
      for (int distance = width / 2; distance > 0; distance /= 2) {
        compare_with<false>(words, distance, member_ & distance);
      }
      merge_run<kRun / 2>(words);
    }
  }

 private:
  // Minima and maxima share one pipe of half the SM's width, and the multiplier's would be idle. So
  // some of the work is written as products with a 1 that the compiler cannot see.
  __device__ static uint32_t one() { return blockDim.z; }

  __device__ static void order(uint32_t& first, uint32_t& second, bool multiplies) {
    const uint32_t lesser = min(first, second);
    second = multiplies ? multiply_add(lesser, -one(), multiply_add(first, one(), second))
                        : max(first, second);
    first = lesser;
  }

  __device__ static uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) {
    asm("mad.lo.u32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
    return c;
  }

  // Batcher's odd-even merges, which take a fifth fewer comparisons than bitonic ones.
  template <int kWidth, int kDistance = kWidth>
  __device__ __forceinline__ static void sort_run(Words& words, int length) {
    if (kDistance == kWidth && kWidth >= length) return;
#pragma unroll
    for (int i = 0; i < kRun - kDistance; ++i) {
      const bool is_first = ((i & kDistance) == 0) == (kDistance == kWidth);
      if (is_first && i % (2 * kWidth) + kDistance < 2 * kWidth)
        order(words[i], words[i + kDistance], i % 3 > 0);
    }
    if constexpr (kDistance > 1) {
      sort_run<kWidth, kDistance / 2>(words, length);
    } else if constexpr (2 * kWidth < kRun) {
      sort_run<2 * kWidth>(words, length);
    }
  }

  template <int kDistance>
  __device__ __forceinline__ static void merge_run(Words& words) {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if ((i & kDistance) == 0) order(words[i], words[i + kDistance], i % 3 > 0);
    }
    if constexpr (kDistance > 1) merge_run<kDistance / 2>(words);
  }

  __device__ static uint32_t keep(bool is_second, uint32_t own, uint32_t other) {
    if ((other < own) != is_second) own = other * one();
    return own;
  }

  // Compares each word with its like in the member `member_ ^ mask`, or with its mirror image.
  template <bool kMirrors>
  __device__ __forceinline__ void compare_with(Words& words, int mask, bool is_second) const {
    if (mask >= kWarpSize) {
      compare_half<kMirrors, 0>(words, mask, is_second);
      return compare_half<kMirrors, 1>(words, mask, is_second);
    }
#pragma unroll
    for (int i = 0; i < kRun / 2; ++i) {
      uint32_t& early = words[i];
      uint32_t& late = words[kRun - 1 - i];
      const uint32_t other_early = __shfl_xor_sync(~0U, early, mask);
      const uint32_t other_late = __shfl_xor_sync(~0U, late, mask);
      early = keep(is_second, early, kMirrors ? other_late : other_early);
      late = keep(is_second, late, kMirrors ? other_early : other_late);
    }
  }

  // The even words of the first half of a run and the odd ones of the second mirror each other.
  template <bool kMirrors, int kParity>
  __device__ __forceinline__ void compare_half(Words& words, int mask, bool is_second) const {
    constexpr int kHalf = kRun / 2;
    using Quad = Vector<uint32_t, 4>;
    const auto word = [&](int i) -> uint32_t& {
      return words[2 * i + (kParity ^ (2 * i / kHalf))];
    };
    Quad* own = static_cast<Quad*>(passed_) + threadIdx.x;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kHalf; i += 4) {
      own[i / 4 * blockDim.x] = {word(i), word(i + 1), word(i + 2), word(i + 3)};
    }
    __syncthreads();
    if ((member_ ^ mask) >= threads_) return;
    const Quad* others = own - member_ + (member_ ^ mask);
#pragma unroll
    for (int i = 0; i < kHalf; i += 4) {
      const Quad other = others[i / 4 * blockDim.x];
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        uint32_t& facing = word(kMirrors ? kHalf - 1 - (i + k) : i + k);
        facing = keep(is_second, facing, other[k]);
      }
    }
  }

  int member_;
  int threads_;
  void* passed_;
};

}  // namespace gpuops::sort
