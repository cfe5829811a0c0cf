// Hopper's clusters of blocks. Code for older GPUs is never launched as one.
#pragma once

#include <cstdint>

namespace gpuops::sort {

__device__ inline void sync_cluster() {
#if __CUDA_ARCH__ >= 900
  __cluster_barrier_arrive();
  __cluster_barrier_wait();
#endif
}

// items[index] in the shared memory of another block of the cluster. The address is worked out in
// 32 bits, which takes half the instructions.
template <typename T>
__device__ T read_in_block(int block, const T* items, uint32_t index) {
#if __CUDA_ARCH__ >= 900
  const uint32_t own =
      static_cast<uint32_t>(__cvta_generic_to_shared(items)) + index * uint32_t{sizeof(T)};
  return *static_cast<const T*>(__cluster_map_shared_rank(__cvta_shared_to_generic(own), block));
#else
  return items[index];
#endif
}

}  // namespace gpuops::sort
