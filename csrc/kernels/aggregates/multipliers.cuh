// A multiplier holds a block's tile of a product.
//   add(lhs, rhs, rows, steps)   takes one stage from shared memory, which is zero past those
//   for_each(visit)   calls visit(row, column, sum) once for every cell; it may synchronise
//
// A stage is summed apart and then added to the total, so a term meets the total's rounding once a
// stage. Tensor cores would also round that total towards zero.
#pragma once

#include <mma.h>

#include "kernels/aggregates/tuning.h"
#include "kernels/common/numeric.cuh"
#include "kernels/common/vector.cuh"

namespace gpuops::aggregates {

// kTileDepth steps of one factor. The padding spreads its lines over the banks.
template <typename T>
struct alignas(32) Stage {
  static constexpr int kVector = kMaxVectorBytes / sizeof(T);
  static constexpr int kPitch = kTileDepth + kVector;
  T lines[kTileWidth][kPitch];
};

// True float32 or float64. A thread owns four rows by four columns, each a quarter tile apart.
template <typename T>
class ScalarMultiplier {
 public:
  __device__ void add(const Stage<T>& lhs, const Stage<T>& rhs, int rows, int steps) {
    using Steps = Vector<T, Stage<T>::kVector>;
    T parts[kSide][kSide] = {};
#pragma unroll 1
    for (int k = 0; k < steps; k += Stage<T>::kVector) {
      Steps a[kSide];
      Steps b[kSide];
#pragma unroll
      for (int i = 0; i < kSide; ++i) {
        a[i] = *reinterpret_cast<const Steps*>(&lhs.lines[row(i)][k]);
        b[i] = *reinterpret_cast<const Steps*>(&rhs.lines[column(i)][k]);
      }
#pragma unroll
      for (int i = 0; i < kSide; ++i) {
        if (i * kLanes >= rows) break;
#pragma unroll
        for (int step = 0; step < Stage<T>::kVector; ++step) {
#pragma unroll
          for (int j = 0; j < kSide; ++j) parts[i][j] = fma(a[i][step], b[j][step], parts[i][j]);
        }
      }
    }
    for_each_cell([&](int i, int j) { sums_[i][j] += parts[i][j]; });
  }

  __device__ void for_each(const auto& visit) const {
    for_each_cell([&](int i, int j) { visit(row(i), column(j), sums_[i][j]); });
  }

 private:
  static constexpr int kSide = 4;
  static constexpr int kLanes = kTileWidth / kSide;
  static_assert(kLanes * kLanes == kBlockThreads);

  __device__ static int row(int i) { return threadIdx.x / kLanes + i * kLanes; }
  __device__ static int column(int j) { return threadIdx.x % kLanes + j * kLanes; }

  __device__ __forceinline__ static void for_each_cell(const auto& visit) {
#pragma unroll
    for (int cell = 0; cell < kSide * kSide; ++cell) visit(cell / kSide, cell % kSide);
  }

  T sums_[kSide][kSide] = {};
};

// Half types on tensor cores, summed in float32. A warp owns two fragments side by side.
template <typename T>
class TensorCoreMultiplier {
 public:
  __device__ TensorCoreMultiplier() {
    for (auto& sum : sums_) nvcuda::wmma::fill_fragment(sum, 0);
  }

  __device__ void add(const Stage<T>& lhs, const Stage<T>& rhs, int rows, int /*steps*/) {
    using namespace nvcuda::wmma;
    if (row() >= rows) return;
    Sums parts[kFragments];
    for (Sums& part : parts) fill_fragment(part, 0);
#pragma unroll
    for (int k = 0; k < kTileDepth; k += kSide) {
      fragment<matrix_a, kSide, kSide, kSide, T, row_major> a;
      load_matrix_sync(a, &lhs.lines[row()][k], Stage<T>::kPitch);
#pragma unroll
      for (int j = 0; j < kFragments; ++j) {
        fragment<matrix_b, kSide, kSide, kSide, T, col_major> b;
        load_matrix_sync(b, &rhs.lines[column(j)][k], Stage<T>::kPitch);
        mma_sync(parts[j], a, b, parts[j]);
      }
    }
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
#pragma unroll
      for (int i = 0; i < Sums::num_elements; ++i) sums_[j].x[i] += parts[j].x[i];
    }
  }

  // Which cells a lane holds is not documented, so they pass through shared memory.
  __device__ void for_each(const auto& visit) const {
    constexpr int kPitch = kTileWidth + 4;
    __shared__ alignas(32) float cells[kTileWidth][kPitch];
#pragma unroll
    for (int j = 0; j < kFragments; ++j) {
      store_matrix_sync(&cells[row()][column(j)], sums_[j], kPitch, nvcuda::wmma::mem_row_major);
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < kTileWidth * kTileWidth; cell += kBlockThreads) {
      visit(cell / kTileWidth, cell % kTileWidth, cells[cell / kTileWidth][cell % kTileWidth]);
    }
  }

 private:
  static constexpr int kSide = 16;
  static constexpr int kFragments = 2;
  using Sums = nvcuda::wmma::fragment<nvcuda::wmma::accumulator, kSide, kSide, kSide, float>;

  __device__ static int row() { return threadIdx.x / kWarpSize / 2 * kSide; }
  __device__ static int column(int j) {
    return (threadIdx.x / kWarpSize % 2 * kFragments + j) * kSide;
  }

  Sums sums_[kFragments];
};

template <typename T>
using Multiplier = std::conditional_t<sizeof(T) == 2, TensorCoreMultiplier<T>, ScalarMultiplier<T>>;

}  // namespace gpuops::aggregates
