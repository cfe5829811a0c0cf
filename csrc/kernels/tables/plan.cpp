#include "kernels/tables/plan.h"

#include "kernels/segments/tuning.h"

namespace gpuops::tables {

UpdatePlan plan_update(const Step& step, const DeviceLimits& limits,
                       const segments::ScratchSizes& scratch) {
  const Gradients& gradients = step.gradients;
  const Dtype dtype = step.dtype;
  int limit = Alignment(gradients.values, gradients.dtype)
                  .stepping(gradients.place_step)
                  .stepping(gradients.size)
                  .elements();
  int64_t widest = 1;
  for (const Table& table : step.tables) {
    widest = std::max<int64_t>(widest, table.width);
    limit = std::min(limit, Alignment(table.weights, dtype).stepping(table.width).elements());
    if (!has_states_per_element(step.options.rule)) continue;
    for (const void* state : table.states) {
      limit = std::min(limit, Alignment(state, accumulator_of(dtype)).elements());
    }
  }
  const int vector = limit >= kUpdateVector && dtype != Dtype::kFloat64 ? kUpdateVector : 1;
  const int window = at_most(power_of_two_above(widest), segments::kMaxLanes * vector);

  segments::Plan sums = plan_segments({.ids = gradients.keys.count,
                                       .num_rows = gradients.keys.num_rows,
                                       .width = window,
                                       .value_dtype = gradients.dtype,
                                       .table_dtype = dtype,
                                       .vector_limit = vector,
                                       .write = segments::Write::kAdd,
                                       .may_skip = true,
                                       .is_sum_of_rows = false,
                                       .needs_whole_rows = true},
                                      limits, scratch);
  WorkspaceLayout workspace;
  workspace.reserve(sums.workspace_bytes);
  const int64_t tables_offset = workspace.reserve(static_cast<int64_t>(step.tables.size_bytes()));
  return {std::move(sums),          vector,        window,
          ceil_div(widest, window), tables_offset, workspace.bytes()};
}

PlanSummary summarize(const UpdatePlan& plan) {
  PlanSummary summary = segments::summarize(plan.sums);
  summary.name = "update";
  summary.details.insert(summary.details.end(),
                         {{"vector", plan.vector}, {"windows", plan.windows}});
  return summary;
}

}  // namespace gpuops::tables
