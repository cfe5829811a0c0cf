#include <gtest/gtest.h>

#include "kernels/bags/plan.h"
#include "kernels/bags/tuning.h"
#include "support.h"

namespace gpuops::bags {
namespace {

alignas(kMaxVectorBytes) char memory[kMaxVectorBytes];

TableView table_of(int64_t width, Dtype dtype = Dtype::kBFloat16) {
  return {memory, dtype, 1000, width, width, 1};
}

PoolArgs equal_bags(uint32_t count, uint32_t length) {
  return {.table = table_of(64),
          .ids = {.count = count * length},
          .bags = {.mode = BagMode::kSum, .count = count, .length = length}};
}

PoolArgs bags_with_offsets(int64_t ids, const TableView& table, BagMode mode = BagMode::kSum) {
  return {.table = table,
          .ids = {.count = static_cast<uint32_t>(ids)},
          .bags = {.mode = mode, .count = 10, .offsets = {.data = memory}}};
}

PoolPlan plan_one(const PoolArgs& args) {
  const Feature feature{args.table, 0, args.bags.mode};
  return plan_pool(
      {{&feature, 1}, {args.bags.count, args.ids, args.bags}, memory, args.table.width}, kH100);
}

// tests/bags/test_thresholds.py runs the kernels on both sides of the same values.
TEST(BagsPlan, MergesFollowTheLongestPossibleBag) {
  int merges = 0;
  for (const uint32_t length : {128U, 16'384U, 2'097'152U, 268'435'456U}) {
    EXPECT_EQ(plan_one(equal_bags(3, length - 1)).merges, merges);
    EXPECT_EQ(plan_one(bags_with_offsets(length - 1, table_of(64))).merges, merges);
    ++merges;
    EXPECT_EQ(plan_one(equal_bags(3, length)).merges, merges);
    EXPECT_EQ(plan_one(bags_with_offsets(length, table_of(64))).merges, merges);
  }
}

TEST(BagsPlan, BagsKnownToBeShortNeedNoPartials) {
  const PoolPlan plan = plan_one(equal_bags(1'000'000, 127));
  EXPECT_EQ(plan.windows, 0);
  EXPECT_EQ(plan.workspace_bytes, plan.partials_offset);
}

TEST(BagsPlan, VectorsFollowTheLeastAlignedArgument) {
  const auto vector_for = [](int64_t width, int start) {
    PoolArgs args = equal_bags(100'000, 5);
    args.table = table_of(width);
    args.table.data = memory + start;
    return plan_one(args).features[0].vector;
  };
  EXPECT_EQ(vector_for(64, 0), 8);
  EXPECT_EQ(vector_for(64, 8), 4);
  EXPECT_EQ(vector_for(50, 0), 2);
  EXPECT_EQ(vector_for(33, 0), 1);

  const RowsView grad{memory + 4, Dtype::kBFloat16, StridedLayout::linear(64), 1};
  EXPECT_EQ(plan_bag_dots({.table = table_of(64), .grad = grad}).vector, 2);
}

TEST(BagsPlan, OnlySmallCallsGetNarrowVectors) {
  EXPECT_EQ(plan_one(equal_bags(3000, 1)).features[0].vector, 2);
  EXPECT_EQ(plan_one(equal_bags(3200, 1)).features[0].vector, 8);
  EXPECT_EQ(plan_one(equal_bags(1, 1'000'000)).features[0].vector, 8);
}

TEST(BagsPlan, OnlyFewLanesSearchEveryWindow) {
  for (const int64_t width : {1, 64}) {
    const auto plan_for = [&](int64_t ids) {
      return plan_one(bags_with_offsets(ids, table_of(width, Dtype::kFloat64)));
    };
    const int64_t most = int64_t{kMaxSearchingLanes} / plan_for(1).features[0].lanes * kBagChunk;
    EXPECT_TRUE(plan_for(most).is_small);
    EXPECT_FALSE(plan_for(most + 1).is_small);
  }
}

TEST(BagsPlan, GradientsAreAlwaysSorted) {
  constexpr uint32_t kIds = 10'000;
  const TableView table{memory, Dtype::kBFloat16, 8, 8, 8, 1};
  const segments::Job job{.table = table,
                          .values = {memory, table.dtype, StridedLayout::linear(8), 1},
                          .ids = {.count = kIds, .num_rows = 8},
                          .update = {segments::Write::kOverwrite}};
  const SharePlan plan = plan_share_out(job, equal_bags(100, kIds / 100).bags, kH100, {});
  EXPECT_EQ(plan.sums.grouping, segments::Grouping::kGridRadixSort);
  EXPECT_EQ(plan.sums.rows_zeroed_first, 8);
  EXPECT_GE(plan.members.rows_offset, plan.sums.workspace_bytes);
}

void expect_sound_pool(const PoolArgs& args) {
  const PoolPlan plan = plan_one(args);
  const int64_t width = args.table.width;
  const PlannedFeature& feature = plan.features[0];
  EXPECT_EQ(width % feature.vector, 0);
  EXPECT_GE(int64_t{feature.column_tiles} * feature.lanes * feature.vector, width);
  EXPECT_GE(plan.blocks_per_feature * (kPoolThreads / feature.lanes) * plan.bags_per_team,
            int64_t{args.bags.count} * feature.column_tiles);
  if (plan.merges == 0) return;

  const int64_t column_bytes =
      size_of(accumulator_of(args.table.dtype)) + (args.bags.mode == BagMode::kMax ? 4 : 0);
  const int64_t partial_bytes = plan.workspace_bytes - plan.partials_offset;
  EXPECT_GE(plan.windows * kBagChunk, args.ids.count);
  EXPECT_GE(plan.partials_offset, plan.owners_offset + 4 * plan.windows);
  EXPECT_GE(partial_bytes, plan.windows * width * column_bytes);
  EXPECT_LE(plan.workspace_bytes, plan.windows * (4 + 16 * width) + 1024);
}

void expect_sound_dots(const PoolArgs& bags) {
  const TableView& table = bags.table;
  const RowsView grad{memory, table.dtype, StridedLayout::linear(table.width), 1};
  const BagDotsPlan plan = plan_bag_dots({table, grad, bags.ids, bags.bags});
  const int64_t ids = bags.ids.count;
  EXPECT_EQ(table.width % plan.vector, 0);
  EXPECT_EQ(kWarpSize % plan.lanes, 0);
  EXPECT_GE(plan.blocks * (kBlockThreads / plan.lanes) * kMembersPerThread, ids);
  EXPECT_GE(plan.members.bags_offset, plan.members.rows_offset + 8 * ids);
  EXPECT_GE(plan.members.sizes_offset, plan.members.bags_offset + 4 * ids);
  EXPECT_GE(plan.workspace_bytes, plan.members.sizes_offset + 4 * bags.bags.count);
}

TEST(BagsPlan, EveryPlanIsSound) {
  for (int64_t ids = 1; ids <= kMaxIdsOrRows; ids += ids / 2 + 1) {
    for (const int64_t width : {1, 3, 12, 50, 136, 264, 768, 4097, 65'536}) {
      SCOPED_TRACE(testing::Message() << "with " << ids << " ids of width " << width);
      for (const Dtype dtype : {Dtype::kFloat16, Dtype::kFloat32, Dtype::kFloat64}) {
        expect_sound_pool(bags_with_offsets(ids, table_of(width, dtype)));
        expect_sound_pool(bags_with_offsets(ids, table_of(width, dtype), BagMode::kMax));
        expect_sound_dots(bags_with_offsets(ids, table_of(width, dtype)));
      }
      if (HasFailure()) return;
    }
  }
}

}  // namespace
}  // namespace gpuops::bags
