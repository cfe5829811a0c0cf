#include "kernels/common/device_assert.cuh"
#include "kernels/common/integer_math.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

// A thread checks one id and its position. The table is written only after all have passed.
__global__ void __launch_bounds__(kBlockThreads)
    list_presorted_kernel(const __grid_constant__ Job job, Entry* entries) {
  let_next_kernel_start();
  const uint32_t i = blockIdx.x * kBlockThreads + threadIdx.x;
  if (i >= job.ids.count) return;

  const int64_t id = job.ids.values[i];
  const int64_t previous = i > 0 ? job.ids.values[i - 1] : id;
  const int64_t position = job.positions.data ? job.positions[i] : i;
  GPUOPS_DEVICE_ASSERT(job.ids.in_table(id),
                       "an id in sorted_indices is outside the embedding table, [0, num_rows)");
  GPUOPS_DEVICE_ASSERT(previous <= id, "sorted_indices is not sorted in ascending order");
  GPUOPS_DEVICE_ASSERT(position >= 0 && position < job.value_rows,
                       "a value in positions is outside the rows of grad");
  entries[i] = {.position = static_cast<uint32_t>(position), .row = static_cast<uint32_t>(id)};
}

}  // namespace

Entry* list_presorted(const SortPlan& plan, const Job& job, void* workspace, cudaStream_t stream) {
  Entry* entries = buffer_at<Entry>(workspace, plan.entries_offset);
  launch(list_presorted_kernel, {ceil_div(job.ids.count, kBlockThreads), kBlockThreads}, stream,
         job, entries);
  return entries;
}

}  // namespace gpuops::segments
