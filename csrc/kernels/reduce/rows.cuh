#pragma once

#include "kernels/reduce/stage.cuh"
#include "kernels/reduce/stage_pieces.cuh"

namespace gpuops::reduce {

// Where all of a warp's pieces are whole, the compiler is told so, and drops the bounds checks.
// Integers have a loop for whole words anyway.
template <typename In, typename R, typename Map>
__device__ __forceinline__ typename R::State reduce_slot(const uint4* slot, int offset,
                                                         const Piece& piece, const Map& map) {
  using Leaf = typename R::Leaf;
  constexpr int kWhole = kPieceBytes / sizeof(In);
  const bool all_aligned = __all_sync(~0U, offset == 0);
  const bool all_whole =
      !std::is_integral_v<In> && __all_sync(~0U, piece.count == kWhole || piece.count == 0);
  if (piece.count == 0) return R::identity();
  const auto leaf = !all_whole ? reduce_piece<In, Leaf>(slot, offset, all_aligned, piece.count, map)
                    : all_aligned ? reduce_piece<In, Leaf>(slot, 0, true, kWhole, map)
                                  : reduce_piece<In, Leaf>(slot, offset, false, kWhole, map);
  return R::from_leaf(leaf, piece.first);
}

// A group of 1 to 256 threads owns one split of one output. Each of the group's warps owns an
// adjacent range of its pieces, and takes it in steps of one piece a lane.
template <typename In, typename R, bool kIsOneRun, typename Map>
__global__ void __launch_bounds__(kBlockThreads, rows_blocks_per_sm(kIsOneRun))
    rows_kernel(const __grid_constant__ Stage<Map> stage) {
  __shared__ WarpStaging stagings[kBlockThreads / kWarpSize];
  WarpStaging& staging = stagings[threadIdx.x / kWarpSize];
  const Shape& shape = stage.shape;
  const RowsPlan& plan = stage.rows;
  const unsigned member = threadIdx.x & (plan.threads_per_output - 1);

  // Neighbouring groups have neighbouring outputs, whose runs may share sectors. Only groups that
  // fill a block are ever split.
  const uint32_t split = stage.splits == 1 ? 0 : blockIdx.x / static_cast<uint32_t>(shape.outputs);
  const uint32_t block = blockIdx.x - split * static_cast<uint32_t>(shape.outputs);
  const int64_t output =
      (int64_t{block} * kBlockThreads + threadIdx.x) >> (__ffs(plan.threads_per_output) - 1);
  const In* row = static_cast<const In*>(stage.in) + shape.kept.offset_of(output);

  const int64_t first_step =
      (int64_t{split} * (kBlockThreads / kWarpSize) + member / kWarpSize) * plan.steps;
  const int steps = min(int64_t{plan.steps}, plan.all_steps - first_step);
  const int64_t first_piece =
      output < shape.outputs ? first_step * kWarpSize + member % kWarpSize : plan.pieces;
  stage.begin();

  const auto of_warp =
      reduce_in_turn<R>(steps, stack_of_warp<typename R::State, kBlockThreads>(), [&](int step) {
        const Piece piece =
            locate_piece<In, kIsOneRun>(shape, plan, first_piece + step * kWarpSize);
        const int offset =
            kIsOneRun && plan.threads_per_output >= kWarpSize
                ? stage_adjacent_pieces(row, stage.in_end, piece, staging)
                : stage_pieces<In, kIsOneRun>(row, stage.in_end, piece, shape, staging);
        const uint4* slot = staging.slots[threadIdx.x % kWarpSize];
        return reduce_lanes<R>(reduce_slot<In, R>(slot, offset, piece, stage.map),
                               plan.threads_per_output);
      });
  const auto of_group = reduce_warps<R>(of_warp, plan.threads_per_output / kWarpSize);
  if (output < shape.outputs && member == 0)
    stage.sink.template write_one<R>(of_group, output, split);
}

}  // namespace gpuops::reduce
