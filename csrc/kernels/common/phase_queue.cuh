// Phases within one launch, for blocks that need not all be resident.
//
// Each phase has as many tasks as the grid has blocks, and needs the whole phase before it. Blocks
// draw the tasks in order, so a block only ever waits for tasks that running blocks hold. A barrier
// across the grid would also wait for blocks that cannot start while another stream holds an SM.
#pragma once

#include <cstdint>
#include <cuda/atomic>

namespace gpuops {

struct PhaseQueue {
  uint64_t* state;  // the tasks finished in its high half, and those drawn in its low half

  // For one thread of an earlier kernel.
  __device__ void reset() const { *state = 0; }

  // The whole block calls `work(phase, task)` for each task that it draws. It ends after one task
  // of the last phase, which leaves one for each block that has not started yet.
  template <typename Work>
  __device__ __forceinline__ void run(int phases, const Work& work) const {
    __shared__ uint32_t drawn;
    for (uint64_t finished = 0;; finished = 1) {
      if (threadIdx.x == 0) drawn = draw(finished);
      __syncthreads();
      // The shuffle shows the compiler that the warp's branches on the task do not diverge.
      const uint32_t task = __shfl_sync(~0U, drawn, 0);
      const int phase = task / gridDim.x;
      work(phase, task % gridDim.x);
      if (phase == phases - 1) return;
      __syncthreads();
    }
  }

 private:
  // One atomic reports the block's last task and draws its next. Returns once that one can run.
  __device__ uint32_t draw(uint64_t finished) const {
    const cuda::atomic_ref<uint64_t, cuda::thread_scope_device> shared_state(*state);
    uint64_t seen = shared_state.fetch_add(finished << 32 | 1, cuda::memory_order_acq_rel);
    const auto task = static_cast<uint32_t>(seen);
    const uint32_t in_earlier_phases = task - task % gridDim.x;
    seen += finished << 32;
    while (seen >> 32 < in_earlier_phases) seen = shared_state.load(cuda::memory_order_acquire);
    return task;
  }
};

}  // namespace gpuops
