#include "kernels/broadcast/functions.cuh"
#include "kernels/broadcast/stages.cuh"
#include "kernels/broadcast/tile.cuh"

namespace gpuops::broadcast {
namespace {

using Line = float[kMaxShallowDepth];

// The whole depth of one row or column.
__device__ __forceinline__ void read_line(const Panel& panel, int64_t first, int depth,
                                          Line& line) {
  Fetched<float, kMaxShallowDepth / kQuad> fetched;
  fetched.fetch(
      panel.operand, Access::kGather,
      [&](int quad) {
        return SpacedQuad{first + quad * kQuad * panel.depth_stride, panel.depth_stride};
      },
      [&](int quad) { return depth - quad * kQuad; });
  fetched.convert(panel.operand, Access::kGather, line);
#pragma unroll
  for (float& value : line) value = panel.is_negated ? -value : value;
}

// Sums over a depth as short as that of points in space, where writing the result is the cost. A
// warp owns 32 rows by 128 columns. A lane holds four of the columns and one of the rows, which it
// hands round when that row's turn comes.
__global__ void __launch_bounds__(kBlockThreads, 3)
    shallow_sum_kernel(const __grid_constant__ Tiles tiles, const __grid_constant__ Sink sink) {
  using Four = Abreast<Sum<float>, kQuad>;
  const Tile<kWarpSize, kWarpSize> tile(tiles);
  const Panel& of_rows = tiles.row_panel;
  const Panel& of_columns = tiles.column_panel;
  const int rows = min(tile.rows - tile.team() * kWarpSize, kWarpSize);
  const int columns = (tile.columns - tile.lane() + kWarpSize - 1) / kWarpSize;
  const int depth = tile.depth;
  wait_for_previous_kernel();

  Line own_row;
  Line own_columns[kQuad];
  read_line(of_rows, tile.row_corner(of_rows) + threadIdx.x * of_rows.width_stride,
            tile.lane() < rows ? depth : 0, own_row);
  const int64_t first_column = tile.column_corner(of_columns);
#pragma unroll
  for (int i = 0; i < kQuad; ++i) {
    read_line(of_columns, first_column + (tile.lane() + i * kWarpSize) * of_columns.width_stride,
              i < columns ? depth : 0, own_columns[i]);
  }

  int64_t offset = tile.own_corner(kOut, tiles.out_row_stride, tiles.out_column_stride);
  dispatch_commuting(tiles.op, [&]<Op kOp>() {
#pragma unroll 1
    for (int row = 0; row < rows; ++row, offset += tiles.out_row_stride) {
      auto sums = subtree<Four, kMaxShallowDepth>(depth, [&](int step) {
        const float value = __shfl_sync(~0U, own_row[step], row);
        return Four::each([&](int i) { return apply<kOp>(value, own_columns[i][step]); });
      });
#pragma unroll
      for (float& sum : sums.of) sum = Sum<float>::result(sum);
      if (sink.averages) sink.finish(sums.of);
      write_quads(
          {sink.values, sink.dtype}, Access::kGather,
          [&](int) { return SpacedQuad{offset, kWarpSize * tiles.out_column_stride}; },
          [&](int) { return columns; }, sums.of);
    }
  });
}

}  // namespace

void sum_shallow(const Tiles& tiles, const Sink& results, cudaStream_t stream) {
  launch(shallow_sum_kernel,
         {.blocks = tiles.grid.blocks, .threads = kBlockThreads, .start = Start::kEarly}, stream,
         tiles, results);
}

}  // namespace gpuops::broadcast
