#include "kernels/common/launch.cuh"
#include "kernels/overrides/launch.h"

namespace gpuops::overrides {
namespace {

constexpr int kThreads = 256;

// A thread owns a position. An id that is out of range trips the assertion of whatever reads it.
__global__ void __launch_bounds__(kThreads)
    flat_ids_kernel(const __grid_constant__ FlatIds ids, int64_t* out) {
  const uint32_t position = blockIdx.x * kThreads + threadIdx.x;
  if (position < ids.count) out[position] = ids[position];
}

}  // namespace

void launch_flat_ids(const FlatIds& ids, int64_t* out, cudaStream_t stream) {
  launch(flat_ids_kernel, {ceil_div(ids.count, kThreads), kThreads}, stream, ids, out);
}

}  // namespace gpuops::overrides
