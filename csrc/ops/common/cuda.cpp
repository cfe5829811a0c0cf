// Results on any device, and the operators behind torch_ops.plans.

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <torch/library.h>

#include "ops/common/gpu.h"

#ifndef GPUOPS_CPU_ONLY_BECAUSE
#include <ATen/cuda/EmptyTensor.h>
#endif

namespace gpuops {
namespace {

// One for each torch_ops.plans that this thread is inside.
std::vector<PlanRecording>& recordings() {
  thread_local std::vector<PlanRecording> nested;
  return nested;
}

void start_plans(int64_t sm_count, int64_t shared_bytes_per_block) {
  recordings().push_back({{static_cast<int>(sm_count), static_cast<int>(shared_bytes_per_block)}});
}

c10::impl::GenericList finish_plans() {
  c10::impl::GenericList finished(c10::AnyType::get());
  for (const auto& [summary, workspace_bytes] : PlanRecording::current().plans) {
    c10::Dict<std::string, int64_t> details;
    for (const auto& [name, value] : summary.details) details.insert(std::string(name), value);
    finished.emplace_back(c10::ivalue::Tuple::create(
        {summary.name, summary.strategy, summary.grid, workspace_bytes, details}));
  }
  recordings().pop_back();
  return finished;
}

void finish_plans_boxed(const c10::OperatorHandle& /*op*/, torch::jit::Stack* stack) {
  stack->emplace_back(finish_plans());
}

}  // namespace

bool is_recording_plans() { return !recordings().empty(); }

PlanRecording& PlanRecording::current() {
  TORCH_CHECK(is_recording_plans(), "gpuops: this thread is not inside torch_ops.plans");
  return recordings().back();
}

at::Tensor empty_beside(const at::Tensor& other, c10::SymIntArrayRef shape, at::ScalarType dtype) {
#ifndef GPUOPS_CPU_ONLY_BECAUSE
  if (other.is_cuda()) {
    return at::detail::empty_cuda(c10::asIntArrayRefUnchecked(shape), dtype, other.device(), {});
  }
#endif
  return at::empty_symint(shape, other.options().dtype(dtype));
}

at::Tensor empty_beside(const at::Tensor& other, c10::SymIntArrayRef shape,
                        c10::SymIntArrayRef strides, at::ScalarType dtype) {
#ifndef GPUOPS_CPU_ONLY_BECAUSE
  if (other.is_cuda()) {
    return at::detail::empty_strided_cuda(c10::asIntArrayRefUnchecked(shape),
                                          c10::asIntArrayRefUnchecked(strides), dtype,
                                          other.device());
  }
#endif
  return at::empty_strided_symint(shape, strides, other.options().dtype(dtype));
}

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  m.def("_start_plans(int sm_count, int shared_bytes_per_block) -> ()", start_plans);
  m.def("_finish_plans() -> Any[]",
        torch::CppFunction::makeFromBoxedFunction<&finish_plans_boxed>());
}

}  // namespace gpuops
