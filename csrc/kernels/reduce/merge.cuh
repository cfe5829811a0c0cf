#pragma once

#include "kernels/reduce/stage.cuh"
#include "kernels/reduce/tree.cuh"

namespace gpuops::reduce {

// The second stage. A group of threads owns an output, and a thread an adjacent chunk of its
// partials. They are few and lie in L2, so this kernel is written to be short.
template <typename R>
__global__ void __launch_bounds__(kMaxMergeThreads)
    merge_kernel(const typename R::State* partials, int64_t outputs, int64_t count, int64_t chunk,
                 int threads_per_output, const __grid_constant__ Sink sink) {
  const int member = threadIdx.x & (threads_per_output - 1);
  const int64_t output = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) >> (__ffs(threads_per_output) - 1);
  const int64_t size = output < outputs ? min(chunk, count - member * chunk) : 0;
  const typename R::State* own = partials + output * count + member * chunk;
  wait_for_previous_kernel();

  auto state = reduce_in_turn<R>(ceil_div(size, kMergeBatch), [&](int batch) {
    const int64_t done = int64_t{batch} * kMergeBatch;
    typename R::State loaded[kMergeBatch];
#pragma unroll
    for (int i = 0; i < kMergeBatch; ++i) loaded[i] = done + i < size ? own[done + i] : R::identity();
    return subtree<R, kMergeBatch>(kMergeBatch, [&](int i) { return loaded[i]; });
  });
  state = reduce_warps<R>(reduce_lanes<R>(state, threads_per_output), threads_per_output / kWarpSize);
  if (output < outputs && member == 0) sink.write_one<R>(state, output);
}

}  // namespace gpuops::reduce
