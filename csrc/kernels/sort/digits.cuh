// Picks the digit by which a team first sorts its ranks. Any function that keeps their order is
// right, and the fewer ranks share a digit, the less is left to do.
#pragma once

#include <cuda/std/bit>
#include <cuda/std/limits>
#include <type_traits>

#include "kernels/sort/tuning.h"

namespace gpuops::sort {

template <typename Word>
class LeadingDigits {
 public:
  using Ranks = Word[kRun];

  // Bit i of `filled` says whether the thread has a rank i. A team of several warps needs `room` in
  // shared memory, for two ranks a warp.
  __device__ LeadingDigits(uint32_t filled, int member, int threads, int bits, void* room)
      : filled_(filled), member_(member), threads_(threads), bits_(bits), room_(room) {}

  // These two return whether ranks with equal digits are equal.

  // The leading bits of a rank's distance from the least.
  __device__ __forceinline__ bool take(const Ranks& ranks, uint32_t (&digits)[kRun]) const {
    const auto all = range_of<Word>(ranks);
    const int shift = shift_for(all.high - all.low);
#pragma unroll
    for (int i = 0; i < kRun; ++i) digits[i] = (ranks[i] - all.low) >> shift;
    return shift == 0;
  }

  // The least and the greatest are often padding, far from the rest. Each gets a digit of its own.
  __device__ __forceinline__ bool take_with_ends_apart(const Ranks& ranks,
                                                       uint32_t (&digits)[kRun]) const {
    const auto all = range_of<Word>(ranks);
    // By wrapping round, each end loses to every other rank.
    const auto inner = range_of<Word>(ranks, all.low + 1, all.high);
    const Word low = inner.low + all.low + 1;
    const Word span = inner.high + all.high - low;
    const uint32_t last = (1U << bits_) - 1;
    int shift = shift_for(span);
    if (span >> shift >= last - 1) ++shift;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const uint32_t between = 1 + static_cast<uint32_t>((ranks[i] - low) >> shift);
      digits[i] = ranks[i] == all.low ? 0 : (ranks[i] == all.high ? last : between);
    }
    return shift == 0;
  }

  // Floats of both signs leave most ranks unused, between the least of either. Closing that gap
  // gains about three bits. More than a digit of it stays, to keep a run of zeros apart.
  __device__ __forceinline__ void close_middle_gap(Ranks& ranks) const {
    using Signed = std::make_signed_t<Word>;
    constexpr Word kKept = Word{1} << (8 * sizeof(Word) - 16);
    const auto [above, below] = range_of<Signed>(ranks);
    const Word gap = above < 0 && below >= 0 ? max(Word(above) - Word(below), kKept) - kKept : 0;
#pragma unroll
    for (Word& rank : ranks) rank -= Signed(rank) < 0 ? gap : 0;
  }

 private:
  template <typename T>
  struct Range {
    T low = cuda::std::numeric_limits<T>::max();
    T high = cuda::std::numeric_limits<T>::min();

    __device__ void take(const Range& other) {
      low = min(low, other.low);
      high = max(high, other.high);
    }
  };

  __device__ int shift_for(Word span) const { return max(cuda::std::bit_width(span) - bits_, 0); }

  // Over the whole team, the least of rank - `low_base` and the greatest of rank - `high_base`.
  template <typename T>
  __device__ __forceinline__ Range<T> range_of(const Ranks& ranks, Word low_base = 0,
                                               Word high_base = 0) const {
    Range<T> range;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const Word present = filled_ >> i & 1 ? ranks[i] : ranks[0];
      range.take({T(present - low_base), T(present - high_base)});
    }
    if (!filled_) range = {};
    for (int mask = 1; mask < min(threads_, kWarpSize); mask *= 2) {
      range.take({__shfl_xor_sync(~0U, range.low, mask), __shfl_xor_sync(~0U, range.high, mask)});
    }
    if (threads_ <= kWarpSize) return range;
    auto* of_team = static_cast<Range<T>*>(room_) + (threadIdx.x - member_) / kWarpSize;
    __syncthreads();
    if (member_ % kWarpSize == 0) of_team[member_ / kWarpSize] = range;
    __syncthreads();
    for (int warp = 0; warp < threads_ / kWarpSize; ++warp) range.take(of_team[warp]);
    return range;
  }

  uint32_t filled_;
  int member_;
  int threads_;
  int bits_;
  void* room_;
};

}  // namespace gpuops::sort
