#pragma once

#include "kernels/aggregates/problem.h"
#include "kernels/aggregates/tuning.h"
#include "kernels/common/numeric.cuh"
#include "kernels/common/vector.cuh"

namespace gpuops::aggregates {

// A thread's elements in a block's tile of a pair: a few vectors, a block's width apart. They are
// the same elements whatever the alignment, which only decides how they are loaded.
template <typename T, typename Pair>
class PairTile {
 public:
  static constexpr int kVector = kMaxVectorBytes / sizeof(T);
  using Elements = Vector<T, kVector>[kVectorsPerThread];

  __device__ PairTile(const Pair& pair, int64_t block)
      : pair_(pair),
        first_(block * kVectorsPerThread * kSpacing + threadIdx.x * kVector),
        left_(min(pair.size - first_, int64_t{kVectorsPerThread * kSpacing})) {}

  // Elements past the end read as zero.
  __device__ __forceinline__ void load(Elements& xs, Elements& ys) const {
    const auto load_from = [&]<bool kIsY>(const T* data, Elements& elements) {
      __builtin_assume(__isGlobal(data));
      for_each<kIsY>(
          data,
          [&](int v, int64_t at) {
            Packed<T, kVector> packed;
            packed.load(data + at);
            elements[v] = packed.unpack();
          },
          [&](int v, int i, int64_t at) { elements[v][i] = data[at]; });
    };
#pragma unroll
    for (int v = 0; v < kVectorsPerThread; ++v) xs[v] = ys[v] = Packed<T, kVector>{}.unpack();
    load_from.template operator()<false>(static_cast<const T*>(pair_.x), xs);
    load_from.template operator()<true>(static_cast<const T*>(pair_.y), ys);
  }

  __device__ __forceinline__ void store_y(const Elements& ys) const {
    T* data = static_cast<T*>(pair_.y);
    __builtin_assume(__isGlobal(data));
    for_each<true>(
        data, [&](int v, int64_t at) { store(data + at, ys[v]); },
        [&](int v, int i, int64_t at) { data[at] = ys[v][i]; });
  }

 private:
  static constexpr int kSpacing = kBlockThreads * kVector;
  static constexpr bool kIsFlat = std::is_same_v<Pair, FlatPair>;

  template <bool kIsY>
  __device__ int64_t offset_of(int64_t index) const {
    if constexpr (kIsFlat) {
      return index;
    } else {
      return (kIsY ? pair_.y_layout : pair_.x_layout).offset_of(index);
    }
  }

  template <bool kIsY, typename VisitVector, typename VisitElement>
  __device__ __forceinline__ void for_each(const T* data, const VisitVector& visit_vector,
                                           const VisitElement& visit_element) const {
    const bool is_aligned = kIsFlat && reinterpret_cast<uintptr_t>(data) % kMaxVectorBytes == 0;
    if (is_aligned && left_ % kVector == 0) {
#pragma unroll
      for (int v = 0; v < kVectorsPerThread; ++v) {
        if (v * kSpacing < left_) visit_vector(v, first_ + v * kSpacing);
      }
      return;
    }
#pragma unroll
    for (int v = 0; v < kVectorsPerThread; ++v) {
#pragma unroll
      for (int i = 0; i < kVector; ++i) {
        if (v * kSpacing + i < left_)
          visit_element(v, i, offset_of<kIsY>(first_ + v * kSpacing + i));
      }
    }
  }

  const Pair& pair_;
  int64_t first_;
  int left_;
};

}  // namespace gpuops::aggregates
