#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "kernels/common/device_limits.h"

namespace gpuops {

// Makes a tensor's GPU the current one for the length of a call, and gives what a launch needs.
class CudaCall {
 public:
  explicit CudaCall(const at::Tensor& tensor)
      : guard_(tensor.device()), index_(tensor.device().index()) {}

  [[nodiscard]] cudaStream_t stream() const { return c10::cuda::getCurrentCUDAStream(index_); }

  [[nodiscard]] DeviceLimits limits() const {
    const cudaDeviceProp& device = *at::cuda::getDeviceProperties(index_);
    return {.sm_count = device.multiProcessorCount,
            .shared_bytes_per_block = static_cast<int>(device.sharedMemPerBlockOptin)};
  }

  // It may be freed while kernels still use it: the allocator reuses it in stream order.
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): it relies on the guard
  [[nodiscard]] at::DataPtr workspace(int64_t bytes) const {
    return c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
  }

 private:
  c10::cuda::CUDAGuard guard_;
  c10::DeviceIndex index_;
};

}  // namespace gpuops
