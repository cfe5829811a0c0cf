#include <ATen/cuda/EmptyTensor.h>

#include "kernels/reduce/launch.h"
#include "ops/common/cuda_call.h"
#include "ops/reduce/backend.h"
#include "ops/reduce/tensor_problem.h"

namespace gpuops::reduce {
namespace {

Operands operands_of(const Reduction& reduction, const at::Tensor& self, const Outputs& outputs) {
  const auto& [values, indices, adds_to_values] = outputs;
  return {.in = self.const_data_ptr(),
          .map = reduction.map,
          .out = values.defined() ? values.mutable_data_ptr() : nullptr,
          .out_dtype = dtype_of(values.defined() ? values : self),
          .adds_to_out = adds_to_values,
          .indices = indices.defined() ? indices.mutable_data_ptr<int64_t>() : nullptr};
}

struct CudaBackend {
  static at::Tensor empty_result(const Reduction& reduction, const at::Tensor& self,
                                 at::ScalarType dtype) {
    // at::empty would go through the dispatcher again, which a small call would notice.
    return at::detail::empty_cuda(reduction.result_shape(self.sizes()), dtype, self.device(),
                                  std::nullopt);
  }

  static void reduce(const Reduction& reduction, const at::Tensor& self, const Outputs& outputs) {
    if (outputs.either().numel() == 0) return;
    const TensorProblem problem(reduction, self, outputs.either());
    if (!problem.is_plannable()) return reduce_copies(reduction, self, outputs);
    const CudaCall call(self);
    const Plan plan = problem.plan(call.limits());
    const at::DataPtr workspace =
        plan.workspace_bytes > 0 ? call.workspace(plan.workspace_bytes) : at::DataPtr();
    launch_reduce(plan, operands_of(reduction, self, outputs), workspace.get(), call.stream());
  }

  static void reduce_copies(const Reduction& reduction, const at::Tensor& self,
                            const Outputs& outputs) {
    Outputs packed = outputs;
    if (outputs.adds_to_values) packed.values = outputs.values.contiguous();
    reduce(reduction, empty_plannable_like(self, reduction.axes, self.device()).copy_(self),
           packed);
    if (!packed.values.is_same(outputs.values)) outputs.values.copy_(packed.values);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::reduce
