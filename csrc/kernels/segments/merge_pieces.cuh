// Merges the partials of long runs in a tree, one launch a level.
//
// At each level a partial stands for `span` entries, and kPieceFanIn of them, counted from the
// run's start, are merged into the first. Two or more cover a multiple of `span`, their window.
// That gives every merge a team without the host ever seeing the offsets.
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/common/reducers.cuh"
#include "kernels/common/teams.cuh"
#include "kernels/common/tree.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/piece_list.cuh"
#include "kernels/segments/pieces_plan.h"

namespace gpuops::segments {

struct Merge {
  uint32_t row;
  uint32_t begin;  // in the list
  uint32_t run_begin;
  uint32_t run_size;
  int partials;  // 0 where there is nothing to merge
};

__device__ inline Merge merge_at(const Groups& groups, int64_t at, uint32_t span) {
  const uint32_t row = at < groups.count ? groups.entries[at].row : groups.num_rows;
  if (row >= groups.num_rows) return {};
  const uint32_t run_begin = groups.offsets[row];
  const uint32_t run_end = groups.offsets[row + 1];
  const uint32_t partial = static_cast<uint32_t>(at - run_begin) / span;
  const uint32_t begin = run_begin + partial * span;
  if (partial % kPieceFanIn != 0 || run_end - begin <= span) return {};
  const int partials = min((run_end - begin - 1) / span + 1, kPieceFanIn);
  return {row, begin, run_begin, run_end - run_begin, partials};
}

// A thread's columns of one merge's result.
template <typename Reducer, int kVector, typename State = typename Reducer::State>
__device__ Vector<State, kVector> merged(const State* first, const State* later, int64_t step,
                                         int partials) {
  using Columns = Abreast<Reducer, kVector>;
  constexpr int kBatch = sizeof(State) * kVector == sizeof(float) ? 32 : kLoadsInFlight;
  typename Columns::State total = Columns::identity();
#pragma unroll 1
  for (int begin = 0; begin < partials; begin += kBatch) {
    Packed<State, kVector> loaded[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int at = begin + i;
      if (at < partials) loaded[i].load(at == 0 ? first : later + at * step);
    }
    const auto batch = subtree<Columns, kBatch>(partials - begin, [&](int i) {
      return Columns::each([&](int k) { return loaded[i].unpack()[k]; });
    });
    total = Columns::combine(total, batch);
  }
  Vector<State, kVector> result;
#pragma unroll
  for (int k = 0; k < kVector; ++k) result[k] = total.of[k];
  return result;
}

template <typename Reducer, int kVector, typename Writer, typename Job>
__global__ void __launch_bounds__(kBlockThreads, kPieceBlocksPerSm)
    merge_pieces_kernel(const MergeLevel level, const __grid_constant__ PieceList list,
                        const __grid_constant__ Job job, typename Reducer::State* partials) {
  __shared__ Merge merges[kBlockThreads];
  __shared__ int merge_count;
  const TeamThread thread(level.teams);
  let_next_kernel_start();
  if (thread.rank == 0) merge_count = 0;
  __syncthreads();
  wait_for_previous_kernel();
  if (thread.rank < level.windows) {
    const int64_t window = int64_t{thread.row_tile} * level.windows + thread.rank;
    const Merge merge = merge_at(list.groups, window * level.span, level.span);
    if (merge.partials > 0) merges[atomicAdd(&merge_count, 1)] = merge;
  }
  __syncthreads();
  if (thread.column >= list.width) return;

  const auto partial_at = [&](uint32_t begin, bool is_first_piece) {
    return partials + partial_of(begin, is_first_piece) * list.width + thread.column;
  };
  const int64_t step = partial_of(level.span, false) * list.width;
  for (int i = thread.team; i < merge_count; i += level.teams.teams) {
    const Merge merge = merges[i];
    auto* first = partial_at(merge.begin, merge.begin == merge.run_begin);
    const auto total =
        merged<Reducer, kVector>(first, partial_at(merge.begin, false), step, merge.partials);
    if (merge.run_size > int64_t{level.span} * kPieceFanIn) {
      store(first, total);
      continue;
    }
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      Writer(job, thread.column + k).write(merge.row, {total[k]}, merge.run_size);
    }
  }
}

template <typename Reducer, typename Writer, typename Job>
void launch_merges(const PiecesPlan& plan, const PieceList& list, const Job& job,
                   typename Reducer::State* partials, cudaStream_t stream) {
  constexpr int kWidest = sizeof(*partials) == sizeof(float) ? kMaxVectorBytes / sizeof(float) : 1;
  for (const MergeLevel& level : std::span(plan.merges).first(plan.merge_count)) {
    launch(level.teams.vector == 1 ? merge_pieces_kernel<Reducer, 1, Writer, Job>
                                   : merge_pieces_kernel<Reducer, kWidest, Writer, Job>,
           {level.blocks, threads_of(level.teams), 0, Start::kEarly}, stream, level, list, job,
           partials);
  }
}

}  // namespace gpuops::segments
