#pragma once

#include "kernels/broadcast/functions.cuh"
#include "kernels/broadcast/tile.cuh"

namespace gpuops::broadcast {

// Reduces the first `count` lines of a stage. `states_at(line)` gives the terms of one.
template <typename R, typename StatesAt>
__device__ __forceinline__ typename R::State reduce_lines(int count, const StatesAt& states_at) {
  if constexpr (R::kIsAssociative) {
    typename R::State states = R::identity();
#pragma unroll 4
    for (int line = 0; line < count; ++line) states = R::combine(states, states_at(line));
    return states;
  } else {
    constexpr int kRun = 8;
    return rolled_subtree<R, kTileDepth / kRun>((count + kRun - 1) / kRun, [&](int run) {
      const auto leaf_at = [&](int i) { return states_at(run * kRun + i); };
      const int left = count - run * kRun;
      // Without branches between them, the loads of a whole run overlap its arithmetic.
      return left >= kRun ? subtree<R, kRun>(kRun, leaf_at) : subtree<R, kRun>(left, leaf_at);
    });
  }
}

template <typename R, bool kIsNarrow>
__global__ void __launch_bounds__(kBlockThreads, kTileBlocksPerSm)
    tiled_reduce_kernel(const __grid_constant__ Tiles tiles, const __grid_constant__ Sink sink,
                        const reduce::ElementMap map) {
  constexpr int kRowsPerThread = tile_rows_per_thread(kIsNarrow, sizeof(typename R::State) > 4);
  using Shape = Tile<kIsNarrow ? 1 : kWideTileLanes, kRowsPerThread>;
  using All = Abreast<R, Shape::kOutputs>;
  using Leaf = typename All::Leaf;
  __shared__ alignas(16) float lines[Shape::RowPanel::kFloats + Shape::ColumnPanel::kFloats];
  const typename Shape::RowPanel of_rows(lines, tiles.row_panel);
  const typename Shape::ColumnPanel of_columns(lines + Shape::RowPanel::kFloats,
                                               tiles.column_panel);
  const Shape tile(tiles);
  const int64_t row_corner = tile.row_corner(tiles.row_panel);
  const int64_t column_corner = tile.column_corner(tiles.column_panel);
  wait_for_previous_kernel();

  const auto states = tile.template reduce_stages<All>([&](int start, int count) {
    const auto rows =
        of_rows.fetch(row_corner + start * tiles.row_panel.depth_stride, tile.rows, count);
    const auto columns = of_columns.fetch(column_corner + start * tiles.column_panel.depth_stride,
                                          tile.columns, count);
    if (start > 0) __syncthreads();
    of_rows.store(rows);
    of_columns.store(columns);
    __syncthreads();

    typename Leaf::State leaf;
    const auto reduce_stage = [&]<Op kOp, bool kReverses>() {
      leaf = reduce_lines<Leaf>(count, [&](int line) {
        const auto a = of_rows.read(line, tile.team());
        const auto b = of_columns.read(line, tile.lane());
        return Leaf::each([&](int i) {
          const float term = apply<kOp>(a[i / kQuad], b[i % kQuad]);
          return R::Leaf::lift(kReverses ? -term : term, start + line);
        });
      });
    };
    dispatch_commuting(tiles.op, [&]<Op kOp>() {
      if (R::kIsAssociative && map.reverses) {
        reduce_stage.template operator()<kOp, R::kIsAssociative>();
      } else {
        reduce_stage.template operator()<kOp, false>();
      }
    });
    return All::from_leaf(leaf, tile.begin);
  });

  tile.for_each_row(kOut, tiles.out_row_stride, tiles.out_column_stride,
                    [&](int row, const auto& offsets, int span) {
                      const auto of_row = Abreast<R, kQuad>::each(
                          [&](int i) { return states.of[row * kQuad + i]; });
                      sink.write_at<R>(of_row.of, offsets, Shape::kLanes, span, tile.split);
                    });
}

}  // namespace gpuops::broadcast
