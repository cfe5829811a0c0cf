// Reads a slice of the source, and writes its results.
#pragma once

#include "kernels/common/key_order.h"
#include "kernels/common/numeric.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/select/items.h"
#include "kernels/select/problem.h"

namespace gpuops::select {

// What every kernel of a top-k is given.
template <typename Bits>
struct Call : TopK {
  explicit Call(const TopK& problem) : TopK(problem), order(problem.dtype, problem.largest) {}

  __device__ const Bits* keys_of(int64_t slice) const {
    return static_cast<const Bits*>(source) + starts.offset_of(slice);
  }

  // `start` is the slice's result_start.
  __device__ void write(int64_t start, uint32_t place, Bits key, uint32_t position) const {
    static_cast<Bits*>(values)[start + place * inner] = key;
    write_integer(indices, index_dtype, start + place * inner, position);
  }

  KeyOrder<RankOf<Bits>> order;
};

// A slice as aligned vectors. A *spot* is a position plus the elements that the first vector has
// before the slice.
template <typename Bits>
class Slice {
 public:
  static constexpr int kVector = kMaxVectorBytes / sizeof(Bits);
  using Rank = RankOf<Bits>;
  using Keys = Packed<Bits, kVector>;

  __device__ Slice(const Call<Bits>& call, int64_t slice)
      : call_(call),
        keys_(call.keys_of(slice)),
        lead_(call.stride == 1 ? reinterpret_cast<uintptr_t>(keys_) / sizeof(Bits) % kVector : 0),
        whole_(call.stride == 1 && call.length >= kVector ? call.length - kVector + 1 : 0) {}

  __device__ uint32_t vectors() const { return (lead_ + call_.length + kVector - 1) / kVector; }
  __device__ uint32_t position_of(uint32_t spot) const { return spot - lead_; }
  __device__ bool has(uint32_t spot) const { return position_of(spot) < call_.length; }
  __device__ Bits key_at(uint32_t position) const { return __ldg(keys_ + position * call_.stride); }

  // Skips vectors past the last. Spots outside the slice repeat its nearest key.
  template <int kCount>
  __device__ __forceinline__ void load(const uint32_t (&numbers)[kCount],
                                       Keys (&loaded)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const uint32_t position = position_of(numbers[i] * kVector);
      if (position < whole_) loaded[i].load_read_only(keys_ + position);
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const uint32_t position = position_of(numbers[i] * kVector);
      if (position >= whole_ && numbers[i] < vectors()) {
        loaded[i] = gather(keys_, call_.stride, static_cast<int32_t>(position), call_.length);
      }
    }
  }

  // Floats are compared as such, two halves at a time, and only the winner is given a rank.
  __device__ __forceinline__ Rank best_rank(const Keys& keys) const {
    const auto [a, b, c, d] = keys.units[0];
    if constexpr (sizeof(Bits) == 4) {
      if (call_.dtype == Dtype::kFloat32) return rank_of_best<float>(a, b, c, d);
    } else if constexpr (sizeof(Bits) == 2) {
      if (call_.dtype == Dtype::kBFloat16) return rank_of_best<__nv_bfloat162>(a, b, c, d);
      if (call_.dtype == Dtype::kFloat16) return rank_of_best<__half2>(a, b, c, d);
    }
    Rank best = kWorst<Rank>;
#pragma unroll
    for (const Bits key : keys.unpack().elements) best = min(best, call_.order.rank_of(key));
    return best;
  }

 private:
  __device__ __noinline__ static Keys gather(const Bits* keys, int64_t stride, int64_t first,
                                             int64_t length) {
    Vector<Bits, kVector> gathered;
#pragma unroll
    for (int i = 0; i < kVector; ++i) {
      gathered[i] = __ldg(keys + min(max(first + i, int64_t{0}), length - 1) * stride);
    }
    Keys packed;
    memcpy(&packed, &gathered, sizeof(packed));
    return packed;
  }

  // NaN is the largest, so it wins a maximum and loses a minimum.
  template <typename Floats, bool kLargest>
  __device__ static uint32_t better(uint32_t a, uint32_t b) {
    Floats x, y;
    memcpy(&x, &a, sizeof(x));
    memcpy(&y, &b, sizeof(y));
    if constexpr (sizeof(Bits) == 2) {
      x = kLargest ? __hmax2_nan(x, y) : __hmin2(x, y);
    } else if constexpr (kLargest) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    } else {
      x = fminf(x, y);
    }
    memcpy(&a, &x, sizeof(a));
    return a;
  }

  template <typename Floats>
  __device__ Rank rank_of_best(uint32_t a, uint32_t b, uint32_t c, uint32_t d) const {
    const auto best_by = [&](auto pick) {
      const uint32_t best = pick(pick(a, b), pick(c, d));
      return sizeof(Bits) == 2 ? pick(best, best >> 16) : best;
    };
    return call_.order.rank_of(call_.largest ? best_by(better<Floats, true>)
                                             : best_by(better<Floats, false>));
  }

  const Call<Bits>& call_;
  const Bits* keys_;
  uint32_t lead_;
  uint32_t whole_;  // a vector that begins below this position is one load
};

}  // namespace gpuops::select
