// What torch_ops.plan_reduce calls. It reads no values, so it takes a tensor on any device.

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include "ops/reduce/checks.h"
#include "ops/reduce/tensor_problem.h"

namespace gpuops::reduce {
namespace {

// Meta tensors stand in for the result and for any copy that a real call would make.
Plan plan_for(const Reduction& reduction, const at::Tensor& self, const DeviceLimits& limits) {
  const auto options = self.options().device(at::kMeta).dtype(reduction.dtype);
  if (!widens_exactly(self.scalar_type(), reduction.dtype)) {
    return plan_for(reduction, at::empty_like(self, options), limits);
  }
  const TensorProblem problem(reduction, self,
                              at::empty(reduction.result_shape(self.sizes()), options));
  if (problem.is_plannable()) return problem.plan(limits);
  return plan_for(reduction, empty_plannable_like(self, reduction.axes, at::kMeta), limits);
}

std::tuple<std::string, std::vector<int64_t>, int64_t, int64_t> query_plan(const at::Tensor& self,
                                                                           std::string_view op,
                                                                           OptionalDims dim,
                                                                           OptionalInt splits,
                                                                           int64_t sm_count) {
  const Reduction reduction = check_plan_query(self, op, dim, splits);
  TORCH_CHECK(sm_count >= 1, "gpuops::plan_reduce: sm_count must be positive, but is ", sm_count);
  const Plan plan = plan_for(reduction, self, {.sm_count = static_cast<int>(sm_count)});
  const PlanSummary summary = summarize(plan);
  return {std::string(summary.strategy), summary.grid, plan.splits, plan.workspace_bytes};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  m.def(
      "_plan_reduce(Tensor self, str op, int[1]? dim, int? splits, int sm_count) -> "
      "(str strategy, int[] grid, int splits, int workspace_bytes)",
      query_plan);
}

}  // namespace gpuops::reduce
