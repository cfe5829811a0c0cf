#include "kernels/reduce/launch.h"
#include "ops/common/gpu.h"
#include "ops/reduce/backend.h"
#include "ops/reduce/tensor_problem.h"

namespace gpuops::reduce {
namespace {

[[maybe_unused]] Operands operands_of(const Reduction& reduction, const at::Tensor& self,
                                      const Outputs& outputs) {
  const auto& [values, indices, adds_to_values] = outputs;
  return {.in = self.const_data_ptr(),
          .map = reduction.map,
          .out = values.defined() ? values.mutable_data_ptr() : nullptr,
          .out_dtype = dtype_of(values.defined() ? values : self),
          .adds_to_out = adds_to_values,
          .indices = indices.defined() ? indices.mutable_data_ptr<int64_t>() : nullptr};
}

struct CudaBackend {
  static void reduce(const Reduction& reduction, const at::Tensor& self, const Outputs& outputs) {
    if (wants_only_shapes(self) || outputs.either().numel() == 0) return;
    const TensorProblem problem(reduction, self, outputs.either());
    if (!problem.is_plannable()) return reduce_copies(reduction, self, outputs);
    const Gpu gpu(self);
    const Plan plan = problem.plan(gpu.limits());
    gpu.run(plan, [&](void* workspace, auto stream) {
      launch_reduce(plan, operands_of(reduction, self, outputs), workspace, stream);
    });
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
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::reduce
