#pragma once

#include "kernels/reduce/piece.cuh"
#include "kernels/reduce/stage.cuh"

namespace gpuops::reduce {

// Packed rows of up to two pieces. A warp copies a few KB of them as one range, and its lanes then
// take a row each in turn.
template <typename In, typename R, typename Map>
__global__ void __launch_bounds__(kShortRowsThreads)
    short_rows_kernel(const __grid_constant__ Stage<Map> stage) {
  extern __shared__ uint4 staged[];
  constexpr int kWarps = kShortRowsThreads / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const int length = stage.shape.length;
  const int row_bytes = length * sizeof(In);
  const int rows_per_warp = stage.rows.steps * kWarpSize;
  const int64_t first = (int64_t{blockIdx.x} * kWarps + warp) * rows_per_warp;
  if (first >= stage.shape.outputs) return;
  const int rows = min(stage.shape.outputs - first, int64_t{rows_per_warp});
  uint4* words = staged + warp * (stage.shared_bytes / kWarps / kWordBytes);
  stage.begin();

  const auto range = WordRange::around(static_cast<const In*>(stage.in) + first * length,
                                       rows * row_bytes, stage.in_end);
#pragma unroll 4
  for (int word = lane; word < range.bytes / kWordBytes; word += kWarpSize)
    range.copy_if_whole(word, words);
  if (lane == 0) range.copy_cut_word(words);
  wait_for_warps_copies();

  const bool is_aligned = (range.skipped | row_bytes) % kWordBytes == 0;
#pragma unroll 1
  for (int row = lane; row < rows; row += kWarpSize) {
    const auto leaf = reduce_piece<In, typename R::Leaf, kMaxShortRowBytes / kWordBytes>(
        words, range.skipped + row * row_bytes, is_aligned, length, stage.map);
    stage.sink.template write_one<R>(R::from_leaf(leaf, 0), first + row);
  }
}

}  // namespace gpuops::reduce
