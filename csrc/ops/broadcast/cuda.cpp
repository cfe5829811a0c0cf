#include "kernels/broadcast/launch.h"
#include "ops/broadcast/backend.h"
#include "ops/common/gpu.h"
#include "ops/common/views.h"

namespace gpuops::broadcast {
namespace {

// The tensor's dims line up with the problem's from the last.
void place(Problem& problem, Slot slot, const at::Tensor& tensor) {
  if (!tensor.defined()) return;
  void* data = slot >= kOut ? address_to_write(tensor) : address_to_read(tensor);
  problem.operands[slot] = {data, dtype_of(tensor)};
  const int64_t leading = std::ssize(problem.dims) - tensor.dim();
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    problem.dims[leading + dim].strides[slot] = tensor.size(dim) == 1 ? 0 : tensor.stride(dim);
  }
}

Dtype arithmetic_of(const Call& call) {
  if (call.arithmetic() == at::kLong) return Dtype::kInt64;
  return call.arithmetic() == at::kDouble ? Dtype::kFloat64 : Dtype::kFloat32;
}

Problem problem_of(const Call& call, const Inputs& inputs) {
  Problem problem{.op = call.op, .arithmetic = arithmetic_of(call)};
  problem.operands.fill({.dtype = problem.arithmetic});
  problem.dims.reserve(call.shape.size());
  for (const c10::SymInt& size : call.shape) problem.dims.push_back({.size = size.expect_int()});
  for (const Slot slot : kInputs) place(problem, slot, inputs[slot]);
  return problem;
}

struct CudaBackend {
  static void map(const Call& call, const Inputs& inputs, const at::Tensor& out, bool adds_to_out) {
    const Gpu gpu(out);
    Problem problem = problem_of(call, inputs);
    place(problem, kOut, out);
    const MapPlan plan = plan_map(problem, adds_to_out);
    gpu.run(plan, [&](void* /*workspace*/, auto stream) { launch_map(plan, stream); });
  }

  static void reduce(const Call& call, const Inputs& inputs, const ReduceOutputs& outputs) {
    const auto& [out, adds_to_out, totals] = outputs;
    const Gpu gpu(out);
    Problem problem = problem_of(call, inputs);
    place(problem, kOut, out);
    const Reduction reduction{
        .reducer = *call.reducer,
        .adds_to_out = adds_to_out,
        .total_shares = totals.defined() ? address_to_write(totals) : nullptr};
    const ReducePlan plan = plan_reduce(problem, reduction, gpu.limits());
    gpu.run(plan, [&](void* workspace, auto stream) { launch_reduce(plan, workspace, stream); });
  }

  static void gradients(const Call& call, const Inputs& inputs, const Spread& spread,
                        const Inputs& gradients) {
    const Gpu gpu(spread.grad);
    Problem problem = problem_of(call, inputs);
    place(problem, kGrad, spread.grad);
    place(problem, kResult, spread.result);
    place(problem, kLhsGrad, gradients[kLhs]);
    place(problem, kRhsGrad, gradients[kRhs]);
    place(problem, kWeightGrad, gradients[kWeight]);
    const GradientPlan plan = plan_gradients(problem, spread.backward, gpu.limits());
    gpu.run(plan, [&](void* workspace, auto stream) {
      launch_gradients(plan, problem, spread.backward, workspace, stream);
    });
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::broadcast
