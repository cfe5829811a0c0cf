#include "kernels/embedding/plan.h"

#include "kernels/embedding/tuning.h"

namespace gpuops::embedding {

LookupPlan plan_lookup(const TableView& table, int64_t ids, const DeviceLimits& limits) {
  const int vector = std::min(vector_limit(table), vector_capacity(table.dtype));
  const Teams teams = teams_over(table.width, vector, kBlockThreads, kBlockThreads, kBlockThreads);
  const auto blocks_with = [&](int rows_per_thread) {
    return ceil_div(ids, int64_t{teams.teams} * rows_per_thread) * teams.column_tiles;
  };
  const bool is_small = blocks_with(1) <= int64_t{limits.sm_count} * kSmallLookupBlocksPerSm;
  const int rows_per_thread = is_small ? 1 : lookup_rows_per_thread(vector * size_of(table.dtype));
  return {teams, rows_per_thread, blocks_with(rows_per_thread)};
}

PlanSummary summarize(const LookupPlan& plan) {
  return {"lookup",
          "teams",
          {plan.blocks},
          {{"vector", plan.teams.vector}, {"rows_per_thread", plan.rows_per_thread}}};
}

}  // namespace gpuops::embedding
