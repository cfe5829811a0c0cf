#include "kernels/reduce/call.cuh"
#include "kernels/reduce/launch.h"

namespace gpuops::reduce {

void launch_reduce(const Plan& plan, const Operands& operands, void* workspace,
                   cudaStream_t stream) {
  const bool reverses = plan.op == Op::kMin || plan.op == Op::kArgMin;
  const Call call{.in = operands.in,
                  .map = {operands.map, reverses, plan.dtype == Dtype::kInt8},
                  .results = {.partials = nullptr,
                              .values = operands.out,
                              .indices = operands.indices,
                              .dtype = operands.out_dtype,
                              .adds = operands.adds_to_out,
                              .reverses = reverses,
                              .averages = plan.op == Op::kMean,
                              .count = plan.count,
                              .inverse_count = 1.0 / static_cast<double>(plan.count),
                              .layout = plan.results},
                  .workspace = workspace,
                  .stream = stream};
  switch (plan.op) {
    case Op::kSum:
    case Op::kMean:
      return run_sum(plan, call);
    case Op::kProd:
      return run_product(plan, call);
    case Op::kMax:
    case Op::kMin:
      return run_max(plan, call);
    case Op::kLogSumExp:
      return run_log_sum_exp(plan, call);
    case Op::kArgMax:
    case Op::kArgMin:
      return run_arg_max(plan, call);
  }
}

}  // namespace gpuops::reduce
