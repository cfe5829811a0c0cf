#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/common/sink.cuh"
#include "kernels/common/tree.cuh"

namespace gpuops {

// The second stage. A group of threads owns an output, and each of its warps an adjacent range of
// the partials, which it takes in steps of a few a lane. They lie in L2, so latency is the cost.
template <typename R>
__global__ void __launch_bounds__(kMaxMergeThreads)
    merge_kernel(const typename R::State* partials, int64_t outputs, int count, int groups,
                 int steps, int threads_per_output, const __grid_constant__ Sink sink) {
  using State = typename R::State;
  constexpr int kBatch = merge_batch(sizeof(State));
  constexpr int kStep = kWarpSize * kBatch;
  const int member = threadIdx.x & (threads_per_output - 1);
  const int64_t output =
      (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) >> (__ffs(threads_per_output) - 1);
  const int64_t whole = groups == 1 ? output : divide<int64_t>(output, groups);
  const int first = (output - whole * groups) * threads_per_output * steps * kBatch +
                    member / kWarpSize * steps * kStep + member % kWarpSize * kBatch;
  const int end = output < outputs ? count : 0;
  const State* own = partials + whole * count;
  const int64_t offset = sink.layout.offset_of(output);
  wait_for_previous_kernel();
  // Any earlier, and the next kernel's blocks would crowd onto the SMs that came free first.
  let_next_kernel_start();

  const State of_warp =
      reduce_in_turn<R>(steps, stack_of_warp<State, kMaxMergeThreads>(), [&](int step) {
        State loaded[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          const int at = first + step * kStep + i;
          loaded[i] = at < end ? own[at] : R::identity();
        }
        return reduce_lanes<R>(subtree<R, kBatch>(kBatch, [&](int i) { return loaded[i]; }),
                               threads_per_output);
      });
  const State of_group = reduce_warps<R>(of_warp, threads_per_output / kWarpSize);
  if (output < outputs && member == 0) sink.write_at<R, 1>({of_group}, {offset});
}

template <typename R>
void launch_merge(const MergePlan& merge, const void* partials, const Sink& results,
                  cudaStream_t stream) {
  launch(merge_kernel<R>,
         {.blocks = merge.grid.blocks, .threads = dim3(merge.grid.threads), .start = Start::kEarly},
         stream, static_cast<const typename R::State*>(partials), merge.outputs, merge.partials,
         merge.groups, merge.steps, merge.threads_per_output, results);
}

}  // namespace gpuops
