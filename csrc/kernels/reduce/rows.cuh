#pragma once

#include "kernels/reduce/piece.cuh"
#include "kernels/reduce/stage.cuh"

namespace gpuops::reduce {

struct Piece {
  int64_t first;  // its first element's index among those of the output
  int count;
  bool is_contiguous;
};

template <typename In>
__device__ Piece locate_piece(const StridedLayout& reduced, int64_t length, const RowsPlan& plan, int64_t number) {
  constexpr int64_t kElements = kPieceBytes / sizeof(In);
  const auto [run_length, stride] = reduced.dims[0];
  if (number >= plan.pieces) return {0, 0, true};
  if (plan.pieces_per_run > 0) {
    const int64_t run = divide(number, plan.pieces_per_run);
    const int64_t start = (number - run * plan.pieces_per_run) * kElements;
    return {run * run_length + start, static_cast<int>(min(run_length - start, kElements)), true};
  }
  const int64_t first = number * kElements;
  const int count = min(length - first, kElements);
  const bool in_one_run = reduced.rank == 1 || first - divide(first, run_length) * run_length + count <= run_length;
  return {first, count, stride == 1 && in_one_run};
}

// Pieces that are not contiguous are fetched element by element, each by the whole warp, and
// several at a time to have loads in flight.
template <typename In>
__device__ void gather_pieces(const In* row, const Piece& piece, const StridedLayout& reduced,
                              uint4 (&slots)[kWarpSize][kSlotWords]) {
  constexpr int kLoadsPerPiece = ceil_div(kPieceBytes / sizeof(In), kWarpSize);
  constexpr int kLoads = 4;
  const int lane = threadIdx.x % kWarpSize;
  unsigned waiting = __ballot_sync(~0U, !piece.is_contiguous);
#pragma unroll 1
  while (waiting != 0) {
    Packed<In, 1> loaded[kLoads];
    In* targets[kLoads] = {};
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (waiting == 0) break;
      const int owner = __ffs(waiting) - 1;
      const int element = i % kLoadsPerPiece * kWarpSize + lane;
      const auto* source = reinterpret_cast<const In*>(__shfl_sync(~0U, reinterpret_cast<uintptr_t>(row), owner));
      const int64_t index = __shfl_sync(~0U, piece.first, owner) + element;
      if (element < __shfl_sync(~0U, piece.count, owner)) {
        loaded[i].load(source + reduced.offset_of(index));
        targets[i] = reinterpret_cast<In*>(slots[owner]) + element;
      }
      if ((i + 1) % kLoadsPerPiece == 0) waiting &= waiting - 1;
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (targets[i]) *targets[i] = loaded[i].unpack()[0];
    }
  }
}

struct WarpStaging {
  uint4 slots[kWarpSize][kSlotWords];
  WordRange ranges[kWarpSize];
};

// Brings each lane's piece into its slot, and returns how many bytes into the slot it begins.
// Eight lanes copy a piece's words side by side.
template <typename In>
__device__ int stage_pieces(const In* row, const Piece& piece, const StridedLayout& reduced,
                            WarpStaging& staging) {
  const int lane = threadIdx.x % kWarpSize;
  WordRange range;
  if (piece.is_contiguous && piece.count > 0) {
    range = WordRange::around(row + reduced.offset_of(piece.first), piece.count * sizeof(In));
  }
  staging.ranges[lane] = range;
  __syncwarp();
#pragma unroll
  for (int i = 0; i < kPieceWords; ++i) {
    const int owner = i * (kWarpSize / kPieceWords) + lane / kPieceWords;
    const WordRange owners_range = staging.ranges[owner];
    owners_range.copy_word(lane % kPieceWords, staging.slots[owner]);
  }
  range.copy_word(kPieceWords, staging.slots[lane]);
  gather_pieces(row, piece, reduced, staging.slots);
  wait_for_warps_copies();
  return range.skipped;
}

// A group of 1 to 256 threads owns one split of one output. Each of the group's warps owns an
// adjacent range of its pieces, and takes it in steps of one piece a lane.
template <typename In, typename R, typename Map>
__global__ void __launch_bounds__(kBlockThreads, kRowsBlocksPerSm)
    rows_kernel(const __grid_constant__ Stage<Map> stage) {
  __shared__ WarpStaging stagings[kBlockThreads / kWarpSize];
  WarpStaging& staging = stagings[threadIdx.x / kWarpSize];
  const Shape& shape = stage.shape;
  const RowsPlan& plan = stage.rows;
  const int lanes = min(plan.threads_per_output, kWarpSize);
  const int warps = (plan.threads_per_output + kWarpSize - 1) / kWarpSize;
  const int member = threadIdx.x & (plan.threads_per_output - 1);

  // Neighbouring groups have neighbouring outputs, whose runs may share sectors.
  const int64_t group = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) >> (__ffs(plan.threads_per_output) - 1);
  const int64_t split = stage.splits == 1 ? 0 : divide(group, shape.outputs);
  const int64_t output = group - split * shape.outputs;
  const bool is_active = output < shape.outputs && split < stage.splits;
  const In* row = static_cast<const In*>(stage.in) + shape.kept.offset_of(output);

  const int64_t first_piece = (split * warps + member / kWarpSize) * plan.steps * kWarpSize;
  const int steps = __any_sync(~0U, is_active) ? min(plan.steps, ceil_div(plan.pieces - first_piece, kWarpSize)) : 0;
  stage.begin();

  const auto of_warp = reduce_in_turn<R>(steps, [&](int step) {
    const int64_t number = first_piece + int64_t{step} * kWarpSize + member % kWarpSize;
    const Piece piece = locate_piece<In>(shape.reduced, shape.length, plan, is_active ? number : plan.pieces);
    const int offset = stage_pieces(row, piece, shape.reduced, staging);
    const bool is_aligned = __all_sync(~0U, offset == 0);
    auto state = R::identity();
    if (piece.count > 0) {
      const uint4* slot = staging.slots[threadIdx.x % kWarpSize];
      state = R::from_leaf(reduce_piece<In, typename R::Leaf>(slot, offset, is_aligned, piece.count, stage.map), piece.first);
    }
    return reduce_lanes<R>(state, lanes);
  });
  const auto of_group = reduce_warps<R>(of_warp, warps);
  if (is_active && member == 0) stage.sink.template write_one<R>(of_group, output, split);
}

}  // namespace gpuops::reduce
