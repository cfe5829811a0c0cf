#include "kernels/broadcast/functions.cuh"
#include "kernels/broadcast/stages.cuh"
#include "kernels/broadcast/tile.cuh"

namespace gpuops::broadcast {
namespace {

template <bool kIsNarrow>
using GradientTile = Tile<kIsNarrow ? 1 : kWideTileLanes, tile_rows_per_thread(kIsNarrow, false)>;

// The output is one operand's gradient, and each thread holds that operand's own elements. The row
// panels are `grad` and the forward's result, and the column panel is the other operand. A stage is
// summed as one run.
template <bool kIsNarrow>
__global__ void __launch_bounds__(kBlockThreads, kIsNarrow ? 3 : kTileBlocksPerSm)
    tiled_gradient_kernel(const __grid_constant__ GradientTiles args, Share share, float scale) {
  using Shape = GradientTile<kIsNarrow>;
  using RowPanel = typename Shape::RowPanel;
  using All = Abreast<Sum<float>, Shape::kOutputs>;
  extern __shared__ float4 shared_words[];
  auto* lines = reinterpret_cast<float*>(shared_words);
  const Tiles& tiles = args.tiles;
  const typename Shape::ColumnPanel others(lines, tiles.column_panel);
  const RowPanel grads(lines + Shape::ColumnPanel::kFloats, tiles.row_panel);
  const RowPanel results(lines + Shape::ColumnPanel::kFloats + RowPanel::kFloats, args.result);
  const Shape tile(tiles);
  const int64_t grad_corner = tile.row_corner(tiles.row_panel);
  const int64_t result_corner = tile.row_corner(args.result);
  const int64_t other_corner = tile.column_corner(tiles.column_panel);
  wait_for_previous_kernel();

  float own[Shape::kOutputs];
  tile.for_each_row(args.own.slot, args.own.width_stride, args.own.depth_stride,
                    [&](int row, const auto& offsets, int span) {
                      Fetched<float, 1> fetched;
                      fetched.fetch(
                          args.own.operand, Access::kGather,
                          [&](int) { return ListedQuad{offsets}; },
                          [&](int) { return (span + Shape::kLanes - 1) / Shape::kLanes; });
                      float values[kQuad];
                      fetched.convert(args.own.operand, Access::kGather, values);
#pragma unroll
                      for (int i = 0; i < kQuad; ++i)
                        own[row * kQuad + i] = args.own.is_negated ? -values[i] : values[i];
                    });

  const auto sums = tile.template reduce_stages<All>([&](int start, int count) {
    const auto fetch_rows = [&](const RowPanel& staged, const Panel& panel, int64_t corner) {
      return staged.fetch(corner + start * panel.depth_stride, tile.rows, count);
    };
    const auto of_grads = fetch_rows(grads, tiles.row_panel, grad_corner);
    const auto of_others =
        others.fetch(other_corner + start * tiles.column_panel.depth_stride, tile.columns, count);
    const int next = start + kTileDepth;
    grads.prefetch(grad_corner + next * tiles.row_panel.depth_stride, tile.rows, tile.depth - next);
    if (share != Share::kWhole)
      results.prefetch(result_corner + start * args.result.depth_stride, tile.rows, count);
    if (start > 0) __syncthreads();
    grads.store(of_grads);
    others.store(of_others);
    if (share != Share::kWhole) results.store(fetch_rows(results, args.result, result_corner));
    __syncthreads();

    typename All::State run = {};
    dispatch_commuting(tiles.op, [&]<Op kOp>() {
      dispatch_share(share, [&]<Share kShare>() {
#pragma unroll 8
        for (int line = 0; line < count; ++line) {
          const auto grad = grads.read(line, tile.team());
          const auto result = kShare == Share::kWhole ? grad : results.read(line, tile.team());
          const auto other = others.read(line, tile.lane());
#pragma unroll
          for (int i = 0; i < Shape::kOutputs; ++i) {
            const float term = apply<kOp>(own[i], other[i % kQuad]);
            const float of_term = share_of<kShare>(grad[i / kQuad], term, result[i / kQuad]);
            const float of_own = pull_back<kOp>(of_term, own[i], other[i % kQuad]);
            constexpr bool kHasSteepSlopes = kOp == Op::kMul || kOp == Op::kSquaredDiff;
            run.of[i] += kHasSteepSlopes ? unless_left_out<kShare>(of_term, of_own) : of_own;
          }
        }
      });
    });
    return run;
  });

  tile.for_each_row(tiles.out, tiles.out_row_stride, tiles.out_column_stride,
                    [&](int row, const auto& offsets, int span) {
#pragma unroll
                      for (int i = 0; i < kQuad; ++i) {
                        if (i * Shape::kLanes >= span) break;
                        write_one(args.out, offsets[i] + tile.split * args.split_stride,
                                  scale * sums.of[row * kQuad + i]);
                      }
                    });
}

template <bool kIsNarrow>
void run(const GradientTiles& args, const Backward& backward, cudaStream_t stream) {
  using Shape = GradientTile<kIsNarrow>;
  const int row_panels = backward.share == Share::kWhole ? 1 : 2;
  launch(tiled_gradient_kernel<kIsNarrow>,
         {.blocks = args.tiles.grid.blocks,
          .threads = kBlockThreads,
          .shared_bytes =
              sizeof(float) * (Shape::ColumnPanel::kFloats + row_panels * Shape::RowPanel::kFloats),
          .start = Start::kEarly},
         stream, args, backward.share, args.own.is_negated ? -backward.scale : backward.scale);
}

}  // namespace

void run_pass(const GradientTiles& tiles, const Backward& backward, cudaStream_t stream) {
  (tiles.tiles.grid.shape == TileShape::kNarrow ? run<true> : run<false>)(tiles, backward, stream);
}

}  // namespace gpuops::broadcast
