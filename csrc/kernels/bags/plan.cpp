#include "kernels/bags/plan.h"

#include "kernels/bags/tuning.h"
#include "kernels/common/workspace_layout.h"

namespace gpuops::bags {
namespace {

MembersLayout reserve_members(WorkspaceLayout& workspace, int64_t ids, int64_t bags) {
  return {.rows_offset = workspace.reserve(ids * int64_t{sizeof(int64_t)}),
          .bags_offset = workspace.reserve(ids * int64_t{sizeof(uint32_t)}),
          .sizes_offset = workspace.reserve(bags * int64_t{sizeof(uint32_t)})};
}

}  // namespace

PoolPlan plan_pool(const PoolArgs& args) {
  const TableView& table = args.table;
  const int vector = std::min(vector_limit(table), vector_capacity(table.dtype));
  PoolPlan plan{.teams = teams_over(table.width, vector, kMaxLanes, kPoolThreads, kMaxPoolTeams)};

  const int64_t longest = args.bags.offsets.data != nullptr ? args.ids.count : args.bags.length;
  for (int64_t partials = longest / kBagChunk; partials > 1; partials /= kBagFanIn) ++plan.merges;
  if (plan.merges > 0) plan.windows = ceil_div(args.ids.count, kBagChunk);
  plan.blocks =
      ceil_div(plan.windows + args.bags.count, plan.teams.teams) * plan.teams.column_tiles;

  const int thread_bytes =
      pool_bytes(vector, size_of(accumulator_of(table.dtype)), args.bags.mode == BagMode::kMax);
  WorkspaceLayout workspace;
  plan.owners_offset = workspace.reserve(plan.windows * int64_t{sizeof(uint32_t)});
  plan.partials_offset = workspace.reserve(plan.windows * (table.width / vector) * thread_bytes);
  plan.workspace_bytes = workspace.bytes();
  return plan;
}

PlanSummary summarize(const PoolPlan& plan) {
  return {"pool",
          plan.merges > 0 ? "chunks" : "whole_bags",
          {plan.blocks},
          {{"lanes", plan.teams.lanes}, {"merges", plan.merges}}};
}

SharePlan plan_share_out(const segments::Job& job, const Bags& bags, const DeviceLimits& limits,
                         const segments::ScratchSizes& scratch) {
  segments::Problem problem = segments::problem_of(job);
  problem.may_skip |= bags.may_leave_ids();
  problem.is_sum_of_rows = false;
  segments::Plan sums = segments::plan_segments(problem, limits, scratch);
  WorkspaceLayout workspace;
  workspace.reserve(sums.workspace_bytes);
  const MembersLayout members = reserve_members(workspace, job.ids.count, bags.count);
  return {std::move(sums), members, workspace.bytes()};
}

BagDotsPlan plan_bag_dots(const BagDotsArgs& args) {
  const TableView& table = args.table;
  const int vector = std::min(
      {vector_limit(table), vector_limit(args.grad, table.width), vector_capacity(table.dtype)});
  const int lanes = at_most(power_of_two_above(table.width / vector), kWarpSize);
  WorkspaceLayout workspace;
  return {.vector = vector,
          .lanes = lanes,
          .blocks = ceil_div(args.ids.count, int64_t{kBlockThreads / lanes} * kMembersPerThread),
          .members = reserve_members(workspace, args.ids.count, args.bags.count),
          .workspace_bytes = workspace.bytes()};
}

PlanSummary summarize(const BagDotsPlan& plan) {
  return {"bag_dots", "teams", {plan.blocks}, {{"vector", plan.vector}, {"lanes", plan.lanes}}};
}

}  // namespace gpuops::bags
