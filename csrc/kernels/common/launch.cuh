#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "kernels/common/device_limits.h"

namespace gpuops {

// Throws unless `status` is success.
void check_cuda(cudaError_t status);

enum class Start {
  kInOrder,
  // May start once every block of the kernel before it has called let_next_kernel_start(). It must
  // call wait_for_previous_kernel() before it reads that kernel's results, and before it ends.
  // Code compiled for GPUs before Hopper starts in order, and both calls do nothing.
  kEarly,
};

__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

struct LaunchShape {
  int64_t blocks;
  dim3 threads;
  size_t shared_bytes = 0;
  Start start = Start::kInOrder;
  // The limit belongs to the kernel and not the launch, so every launch of it must give the same.
  int max_shared_bytes = kMaxDynamicSharedBytes;
};

void launch_untyped(const void* kernel, const LaunchShape& shape, cudaStream_t stream, void** args);

template <typename... Params>
void launch(void (*kernel)(Params...), const LaunchShape& shape, cudaStream_t stream,
            std::type_identity_t<Params>... args) {
  void* addresses[] = {&args...};
  launch_untyped(reinterpret_cast<const void*>(kernel), shape, stream, addresses);
}

}  // namespace gpuops
