// Every gradient of a broadcast from one read of the operands. A thread owns eight columns and
// walks a chunk of the rows. It stores a gradient's terms as they are, sums them along the row
// with its team, or sums them down its columns and joins those sums with other teams at the end.
// Teams with fewer rows keep walking, since they shuffle with the rest of their warp.
#pragma once

#include "kernels/broadcast/functions.cuh"
#include "kernels/broadcast/layouts.cuh"
#include "kernels/broadcast/quads.cuh"
#include "kernels/broadcast/stages.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/tree.cuh"

namespace gpuops::broadcast {

template <typename T>
using Values = T[kGradientColumns];

// A thread's part of a sweep, and where it stands in each operand. One that has no part stands at a
// place that can be read.
class SweepThread {
 public:
  __device__ explicit SweepThread(const Sweep& sweep)
      : SweepThread(sweep, sweep.has_quads ? kQuad : 1) {}

  // Neighbouring lanes begin `vector` columns apart.
  __device__ SweepThread(const Sweep& sweep, int vector)
      : sweep_(sweep), column_step_(sweep.has_quads ? 1 : sweep.lanes) {
    int64_t index = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) >> (__ffs(sweep.lanes) - 1);
    const bool is_present = index < sweep.teams;
    row_team_ = index & (sweep.row_teams - 1);
    index = is_present ? index >> (__ffs(sweep.row_teams) - 1) : 0;
    const int64_t tile = take_coordinate(index, sweep.column_tiles);
    const int64_t split = take_coordinate(index, sweep.splits);

    const int64_t column = tile * sweep.tile_columns + lane() * vector;
    const int64_t tile_end = min(sweep.columns, (tile + 1) * sweep.tile_columns);
    const int left = to_tile_end = is_present ? tile_end - column : 0;
    columns = (left + column_step_ - 1) >> (__ffs(column_step_) - 1);
    if (sweep.has_quads) columns = min(columns, kQuad) + (left > sweep.lanes * kQuad ? kQuad : 0);

    first_row = split * sweep.row_teams * sweep.chunk +
                int64_t{row_team_} * (sweep.interleaves ? 1 : sweep.chunk);
    const int64_t to_end = (sweep.rows - first_row + row_step() - 1) >> (__ffs(row_step()) - 1);
    rows = is_present ? max(min(to_end, int64_t{sweep.chunk}), int64_t{0}) : 0;
    if (rows == 0) first_row = 0;

#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) {
      offsets[slot] = (left > 0 ? column : 0) * sweep.column_strides[slot];
      if (slot < kLhsGrad) continue;
      const bool has_tiles = sweep.folds[slot - kLhsGrad] == Fold::kAlongRow;
      offsets[slot] += (has_tiles ? tile : split) * sweep.partial_strides[slot - kLhsGrad];
    }
    if (index > 0) move(sweep.batch, index, 1);
  }

  __device__ __forceinline__ void move(const JointLayout& layout, int64_t index, int sign) {
    for_each_dim(layout, index, [&](int64_t coordinate, const auto& strides) {
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) offsets[slot] += sign * coordinate * strides[slot];
    });
  }

  // At the thread's first row, where the rows are one dim.
  __device__ int64_t start_in(int slot) const {
    return offsets[slot] + first_row * sweep_.row_layout.dims[0].strides[slot];
  }

  __device__ int64_t row_stride(int slot) const { return sweep_.step_strides[slot]; }

  // How far the thread's column lies from its first.
  __device__ int distance(int quad, int i) const {
    return quad * sweep_.lanes * kQuad + i * column_step_;
  }

  __device__ auto place(int slot) const {
    return [this, slot](int quad) {
      const int64_t stride = sweep_.column_strides[slot];
      return SpacedQuad{offsets[slot] + distance(quad, 0) * stride, column_step_ * stride};
    };
  }
  __device__ auto count() const {
    return [this](int quad) { return columns - quad * kQuad; };
  }

  template <typename T>
  __device__ __forceinline__ void fold_along_row(int slot, int64_t offset, bool has_row,
                                                 const T* terms) const {
    const T own = subtree<Sum<T>, kGradientColumns>(
        kGradientColumns, [&](int i) { return i < columns ? terms[i] : 0; });
    finish_row(slot, offset, has_row, own);
  }

  // Adds the sums of the team's lanes up in a tree, and writes the total.
  template <typename T>
  __device__ __forceinline__ void finish_row(int slot, int64_t offset, bool has_row, T own) const {
    const T sum = reduce_lanes<Sum<T>>(own, sweep_.lanes);
    if (has_row && lane() == 0) write_one(sweep_.operands[slot], offset, sum);
  }

  // Adds the column sums of adjacent teams up in a tree, and writes them.
  template <typename T>
  __device__ __forceinline__ void finish_columns(int slot, Values<T>& sums) const {
    __shared__ T of_thread[kGradientColumns][kBlockThreads];
    for (int distance = 1; distance < sweep_.row_teams; distance *= 2) {
      const int role = row_team_ & (2 * distance - 1);
      if (distance == 1) __syncthreads();  // the gradient before may still be reading
#pragma unroll
      for (int i = 0; i < kGradientColumns; ++i) {
        if (role == distance) of_thread[i][threadIdx.x] = sums[i];
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kGradientColumns; ++i) {
        if (role == 0) sums[i] += of_thread[i][threadIdx.x + distance * sweep_.lanes];
      }
    }
    if (row_team_ == 0)
      write_quads(sweep_.operands[slot], sweep_.access[slot], place(slot), count(), sums);
  }

  int columns;      // that exist; any number from kGradientColumns means all
  int to_tile_end;  // from the first of them
  int rows;
  int64_t first_row;
  int64_t offsets[kSlots];  // at row 0, until the kernel moves them

 private:
  __device__ int lane() const { return threadIdx.x & (sweep_.lanes - 1); }

  __device__ int row_step() const { return sweep_.interleaves ? sweep_.row_teams : 1; }

  const Sweep& sweep_;
  int column_step_;
  int row_team_;
};

// Replaces the operands by the terms of their gradients.
template <typename T, int kCount>
__device__ __forceinline__ void pull_back_all(Op op, const T (&grad)[kCount], T (&lhs)[kCount],
                                              T (&rhs)[kCount]) {
  dispatch_op(op, [&]<Op kOp>() {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Gradients<T> both = pull_back_both<kOp>(grad[i], lhs[i], rhs[i]);
      lhs[i] = both.lhs;
      rhs[i] = both.rhs;
    }
  });
}

}  // namespace gpuops::broadcast
