#include "kernels/common/device_assert.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/scatter/launch.h"
#include "kernels/scatter/tuning.h"

namespace gpuops::scatter {
namespace {

// A thread owns an entry. Done once, this spares every slice of columns a scattered load an edge.
__global__ void __launch_bounds__(kBlockThreads)
    neighbours_kernel(const __grid_constant__ Edges edges) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const uint32_t at = blockIdx.x * kBlockThreads + threadIdx.x;
  if (at >= edges.count) return;
  const int64_t source = edges.sources.values[edges.by_target.entries[at].position];
  GPUOPS_DEVICE_ASSERT(edges.sources.in_table(source),
                       "an index in source is negative, or is not below the number of sources");
  edges.neighbours[at] = source;
}

}  // namespace

void launch_neighbours(const Edges& edges, cudaStream_t stream) {
  if (edges.count == 0) return;
  launch(neighbours_kernel, {ceil_div(edges.count, kBlockThreads), kBlockThreads, 0, Start::kEarly},
         stream, edges);
}

}  // namespace gpuops::scatter
