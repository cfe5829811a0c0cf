#include "kernels/common/integer_math.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

constexpr int kRankSortWarps = kRankSortThreads / kWarpSize;
constexpr int kRankedPerThread = kRankSortMaxIds / kRankSortThreads;

// An entry's place in the sorted list is the number of entries that belong before it. Counting
// them is quadratic work, but blocks never wait for each other, which is what a small sort costs.
//
// A block places one group of 32 entries, one for each lane. Its warps share out the groups that
// those are compared with.
__global__ void __launch_bounds__(kRankSortThreads)
    rank_sort_kernel(const __grid_constant__ Ids ids, Entry* sorted) {
  __shared__ alignas(uint4) uint32_t rows[kRankSortMaxIds];
  __shared__ uint32_t places[kWarpSize];
  let_next_kernel_start();
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;

  uint32_t loaded[kRankedPerThread];
  read_rows(ids, threadIdx.x, kRankSortThreads, ids.count, loaded, /*reports=*/blockIdx.x == 0);
#pragma unroll
  for (int i = 0; i < kRankedPerThread; ++i) rows[i * kRankSortThreads + threadIdx.x] = loaded[i];
  if (warp == 0) places[lane] = 0;
  __syncthreads();

  const uint32_t position = blockIdx.x * kWarpSize + lane;
  const uint32_t row = rows[position];
  uint32_t before = 0;
  for (uint32_t group = warp; group < gridDim.x; group += kRankSortWarps) {
    const uint32_t bound = group < blockIdx.x ? row + 1 : row;  // earlier groups win ties
    const uint4* others = reinterpret_cast<const uint4*>(rows + group * kWarpSize);
#pragma unroll
    for (int i = 0; i < kWarpSize / 4; ++i) {
      const uint4 four = others[i];
      before += (four.x < bound) + (four.y < bound) + (four.z < bound) + (four.w < bound);
    }
  }
  atomicAdd(&places[lane], before);
  __syncthreads();

  if (warp > 0) return;
  const int earlier_ties = __popc(__match_any_sync(~0U, row) & ((1U << lane) - 1));
  if (position < ids.count) sorted[places[lane] + earlier_ties] = {position, row};
}

}  // namespace

Entry* rank_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream) {
  Entry* sorted = buffer_at<Entry>(workspace, plan.entries_offset);
  launch(rank_sort_kernel, {ceil_div(ids.count, kWarpSize), kRankSortThreads}, stream, ids, sorted);
  return sorted;
}

}  // namespace gpuops::segments
