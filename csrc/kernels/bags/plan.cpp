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

// A small call lasts as long as its longest bag, and narrower vectors have more rows in flight. All
// features have one limit, since each size of vector has launches of its own.
int widest_vector(const PoolFeaturesArgs& args, const DeviceLimits& limits) {
  const Dtype dtype = args.features[0].table.dtype;
  const int narrow = kNarrowSumBytes / size_of(accumulator_of(dtype));
  int64_t widths = 0;
  for (const Feature& feature : args.features) widths += feature.table.width;
  const int64_t teams =
      args.input.batch + args.input.ids.count / kBagChunk / std::ssize(args.features);
  const int64_t room =
      int64_t{limits.sm_count} * kPoolThreads * pool_blocks_per_sm(kNarrowSumBytes, false);
  return teams * widths / narrow <= room ? narrow : vector_capacity(dtype);
}

// `teams` is how many there would be with one bag each.
int bags_per_team(const FeatureBags& input, int64_t teams, const DeviceLimits& limits) {
  const int64_t mean_length = ceil_div(input.ids.count, std::max<int64_t>(input.bags.count, 1));
  const int64_t wanted = kIdsPerPoolTeam / std::max<int64_t>(mean_length, 1);
  const int64_t spare = teams / (int64_t{limits.sm_count} * kMinPoolTeamsPerSm);
  const int64_t batches = std::max<int64_t>(spare / kSpareTeamsPerBatch, 1);
  return std::max(at_most(std::min({wanted, spare, batches * kLoadsInFlight}), kMaxBagsPerTeam), 1);
}

}  // namespace

PoolPlan plan_pool(const PoolFeaturesArgs& args, const DeviceLimits& limits) {
  const FeatureBags& input = args.input;
  PoolPlan plan;
  const int widest = widest_vector(args, limits);
  int64_t column_tiles = 0;
  plan.features.reserve(args.features.size());
  for (const Feature& feature : args.features) {
    const TableView& table = feature.table;
    const int vector = std::min(vector_limit(table), widest);
    const Teams teams = teams_over(std::max<int64_t>(table.width, vector), vector, kMaxLanes,
                                   kPoolThreads, kPoolThreads);
    const bool stores_vectors = (feature.first_column | args.out_width) % vector == 0;
    plan.features.push_back({feature, static_cast<uint8_t>(vector),
                             static_cast<uint8_t>(teams.lanes), stores_vectors, false,
                             static_cast<uint32_t>(teams.column_tiles)});
    column_tiles += teams.column_tiles;
    plan.widest = std::max(plan.widest, table.width);
    const int thread_bytes =
        pool_bytes(vector, size_of(accumulator_of(table.dtype)), feature.mode == BagMode::kMax);
    plan.window_bytes =
        std::max(plan.window_bytes, round_up(table.width / vector * thread_bytes, 8));
  }

  plan.bags_per_team = bags_per_team(input, input.batch * column_tiles, limits);
  for (const PlannedFeature& feature : plan.features) {
    const int64_t bags_per_block = int64_t{kPoolThreads / feature.lanes} * plan.bags_per_team;
    plan.blocks_per_feature = std::max(
        plan.blocks_per_feature, ceil_div(input.batch, bags_per_block) * feature.column_tiles);
  }

  const int64_t longest = input.bags.offsets.data != nullptr ? input.ids.count : input.bags.length;
  for (int64_t partials = longest / kBagChunk; partials > 1; partials /= kBagFanIn) ++plan.merges;
  if (plan.merges > 0) plan.windows = ceil_div(input.ids.count, kBagChunk);
  plan.is_small =
      args.features.size() == 1 && plan.windows * plan.features[0].lanes <= kMaxSearchingLanes;
  plan.orders_features = input.bags.offsets.data != nullptr && plan.bags_per_team > 1 &&
                         args.features.size() > 1 && args.features.size() <= kMaxOrderedFeatures &&
                         input.ids.count / kMinOrderedBagLength >= input.bags.count;
  plan.window_blocks = limits.sm_count * kWindowBlocksPerSm;

  WorkspaceLayout workspace;
  workspace.reserve(std::ssize(plan.features) * int64_t{sizeof(PlannedFeature)});
  plan.order_offset =
      workspace.reserve(plan.orders_features ? kMaxOrderedFeatures * int64_t{sizeof(uint32_t)} : 0);
  plan.owners_offset = workspace.reserve(plan.windows * int64_t{sizeof(uint32_t)});
  plan.partials_offset = workspace.reserve(plan.windows * plan.window_bytes);
  plan.workspace_bytes = workspace.bytes();
  return plan;
}

PlanSummary summarize(const PoolPlan& plan) {
  return {"pool",
          plan.merges > 0 ? "chunks" : "whole_bags",
          {plan.blocks_per_feature * std::ssize(plan.features)},
          {{"lanes", plan.features[0].lanes},
           {"bags_per_team", plan.bags_per_team},
           {"orders_features", plan.orders_features ? 1 : 0},
           {"merges", plan.merges}}};
}

IdsPlan plan_stack(const StackArgs& args) {
  return {1, ceil_div(args.input.ids.count, kBlockThreads * kMembersPerThread),
          static_cast<int64_t>(args.features.size_bytes())};
}

IdsPlan plan_feature_dots(const FeatureDotsArgs& args) {
  return {kFeatureDotLanes, ceil_div(args.input.ids.count, kBlockThreads / kFeatureDotLanes),
          static_cast<int64_t>(args.features.size_bytes())};
}

PlanSummary summarize(const IdsPlan& plan) {
  return {"feature_ids", "teams", {plan.blocks}, {{"lanes", plan.lanes}}};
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
