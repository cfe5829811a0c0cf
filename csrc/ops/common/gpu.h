// What every cuda.cpp needs of the device. They are built without CUDA too, to give meta tensors
// their shapes and plans, so they may name torch's CUDA parts only behind this header's condition.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <optional>
#include <vector>

#include "kernels/common/device_limits.h"
#include "kernels/common/plan_summary.h"
#include "kernels/common/stream.h"
#include "ops/common/results.h"

#ifndef GPUOPS_CPU_ONLY_BECAUSE
#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#endif

namespace gpuops {

// The GPU that meta tensors are planned for, and their plans so far.
struct PlanRecording {
  DeviceLimits limits;
  std::vector<std::pair<PlanSummary, int64_t>> plans;  // with the bytes of their workspaces

  static PlanRecording& current();
  void add(const auto& plan) { plans.emplace_back(summarize(plan), plan.workspace_bytes); }
};

#ifndef GPUOPS_CPU_ONLY_BECAUSE

// Makes a tensor's GPU the current one for the length of a call. For a meta tensor, it records
// plans and launches nothing.
class Gpu {
 public:
  explicit Gpu(const at::Tensor& tensor) {
    if (!tensor.is_meta()) guard_.emplace(tensor.device());
  }

  [[nodiscard]] DeviceLimits limits() const {
    if (!guard_) return PlanRecording::current().limits;
    const cudaDeviceProp& device = *at::cuda::getDeviceProperties(index());
    return {.sm_count = device.multiProcessorCount,
            .shared_bytes_per_block = static_cast<int>(device.sharedMemPerBlockOptin),
            .cache_bytes = device.l2CacheSize};
  }

  // Calls `launch(workspace, stream)`. The workspace may be freed while kernels still use it: the
  // allocator reuses it in stream order.
  void run(const auto& plan, const auto& launch) const {
    if (!guard_) return PlanRecording::current().add(plan);
    const at::DataPtr workspace =
        plan.workspace_bytes > 0 ? allocator()->allocate(plan.workspace_bytes) : at::DataPtr();
    launch(workspace.get(), stream());
  }

  // For a kernel that needs no plan.
  void run(const auto& launch) const {
    if (guard_) launch(stream());
  }

  // `question(stream)`, for what only CUB can tell. Its `auto` parameter lets a build without CUDA
  // leave its body out.
  template <typename Answer>
  Answer ask(const auto& question, Answer without_gpu) const {
    return guard_ ? question(stream()) : without_gpu;
  }

  // Spares each of many results a guard of its own.
  [[nodiscard]] at::Tensor empty(c10::SymIntArrayRef shape, at::ScalarType dtype) const {
    if (!guard_) return at::empty_symint(shape, at::device(at::kMeta).dtype(dtype));
    return at::detail::empty_generic(c10::asIntArrayRefUnchecked(shape), allocator(),
                                     c10::DispatchKeySet(c10::DispatchKey::CUDA), dtype, {});
  }

  // Waits for the stream.
  static uint32_t read(const uint32_t* address) {
    uint32_t value = 0;
    c10::cuda::memcpy_and_sync(&value, address, sizeof(value), cudaMemcpyDeviceToHost,
                               c10::cuda::getCurrentCUDAStream());
    return value;
  }

 private:
  static c10::Allocator* allocator() { return c10::cuda::CUDACachingAllocator::get(); }
  [[nodiscard]] c10::DeviceIndex index() const { return guard_->current_device().index(); }
  [[nodiscard]] cudaStream_t stream() const { return c10::cuda::getCurrentCUDAStream(index()); }

  std::optional<c10::cuda::CUDAGuard> guard_;
};

#else

// The callbacks are generic lambdas, so the launchers that they name are never linked.
// NOLINTBEGIN(readability-convert-member-functions-to-static)
class Gpu {
 public:
  explicit Gpu(const at::Tensor& tensor) {
    TORCH_CHECK(tensor.is_meta(), "Got a CUDA tensor, but gpuops was built for the CPU only, ",
                "because " GPUOPS_CPU_ONLY_BECAUSE);
  }

  [[nodiscard]] DeviceLimits limits() const { return PlanRecording::current().limits; }
  void run(const auto& plan, const auto& /*launch*/) const { PlanRecording::current().add(plan); }
  void run(const auto& /*launch*/) const {}
  auto ask(const auto& /*question*/, auto without_gpu) const { return without_gpu; }
  [[nodiscard]] at::Tensor empty(c10::SymIntArrayRef shape, at::ScalarType dtype) const {
    return at::empty_symint(shape, at::device(at::kMeta).dtype(dtype));
  }
  static uint32_t read(const uint32_t* /*address*/) { return 0; }
};
// NOLINTEND(readability-convert-member-functions-to-static)

#endif

}  // namespace gpuops
