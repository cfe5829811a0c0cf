#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "kernels/segments/plan.h"
#include "kernels/segments/tuning.h"
#include "support.h"

namespace gpuops::segments {
namespace {

// Stands in for CUB.
constexpr ScratchSizes kScratch{[](int64_t ids, int /*row_bits*/) { return ids / 2; },
                                [](int64_t ids) { return ids / 128 + 1024; }};

Problem dense(int64_t ids, int64_t rows, int64_t width, Dtype dtype = Dtype::kBFloat16) {
  return {.ids = ids,
          .num_rows = rows,
          .width = width,
          .value_dtype = dtype,
          .table_dtype = dtype,
          .vector_limit = static_cast<int>(std::min<int64_t>(width & -width, 16)),
          .write = Write::kOverwrite};
}

Grouping grouping_of(int64_t ids, int64_t rows, int64_t width = 8) {
  return plan_segments(dense(ids, rows, width), kH100, kScratch).grouping;
}

// tests/embedding/test_thresholds.py runs the kernels on both sides of the same values.
TEST(SegmentsPlan, GroupingsChangeAtTheirThresholds) {
  EXPECT_EQ(grouping_of(0, 1000), Grouping::kNothing);
  EXPECT_EQ(grouping_of(4096, 1000), Grouping::kSharedRows);
  EXPECT_EQ(grouping_of(4097, 1000), Grouping::kRankSort);
  EXPECT_EQ(grouping_of(132 * 8, 1000, 4096), Grouping::kSharedRows);
  EXPECT_EQ(grouping_of(132 * 8 + 1, 1000, 4096), Grouping::kRankSort);
  EXPECT_EQ(grouping_of(4096, 5000, 4096), Grouping::kRankSort);
  EXPECT_EQ(grouping_of(4097, 5000, 4096), Grouping::kBucketSort);
  EXPECT_EQ(grouping_of(1024, 2), Grouping::kSharedRows);
  EXPECT_EQ(grouping_of(1025, 2), Grouping::kPrivateTables);
  EXPECT_EQ(grouping_of(8192, 1000), Grouping::kRankSort);
  EXPECT_EQ(grouping_of(8193, 1000), Grouping::kGridRadixSort);
  EXPECT_EQ(grouping_of(132 * 32768, 1000), Grouping::kGridRadixSort);
  EXPECT_EQ(grouping_of(132 * 32768 + 1, 1000), Grouping::kCubRadixSort);
  EXPECT_EQ(grouping_of(8193, 1024), Grouping::kGridRadixSort);
  EXPECT_EQ(grouping_of(8193, 1025), Grouping::kBucketSort);
  EXPECT_EQ(grouping_of(1 << 22, 1 << 20), Grouping::kBucketSort);
  EXPECT_EQ(grouping_of(1 << 22, (1 << 20) + 1), Grouping::kGridRadixSort);
  EXPECT_EQ(grouping_of((1 << 22) + 1, 1 << 20), Grouping::kGridRadixSort);
  EXPECT_EQ(grouping_of(1 << 23, 1 << 19), Grouping::kBucketSort);
  EXPECT_EQ(grouping_of((1 << 23) + 1, 1 << 19), Grouping::kCubRadixSort);
  EXPECT_EQ(grouping_of(10'000, 64), Grouping::kPrivateTables);
  EXPECT_EQ(grouping_of(10'000, 65), Grouping::kGridRadixSort);
  EXPECT_EQ(grouping_of(1280, 20), Grouping::kPrivateTables);
  EXPECT_EQ(grouping_of(1279, 20), Grouping::kSharedRows);
  EXPECT_EQ(grouping_of(10'000, 50, 315), Grouping::kPrivateTables);
  EXPECT_EQ(grouping_of(10'000, 50, 316), Grouping::kGridRadixSort);
}

TEST(SegmentsPlan, OnlyBitsInUseAreSorted) {
  Problem problem = dense(100'000, 1024, 8);
  EXPECT_EQ(plan_segments(problem, kH100, kScratch).sort.row_bits, 10);
  problem.may_skip = true;  // skipped ids need one more value
  EXPECT_EQ(plan_segments(problem, kH100, kScratch).sort.row_bits, 11);
}

TEST(SegmentsPlan, HitRowsOfALargeTableAreWrittenOnce) {
  EXPECT_EQ(plan_segments(dense(131'072, 128'256, 4096), kH100, kScratch).rows_zeroed_first, 0);
  EXPECT_EQ(plan_segments(dense(8192, 128'256, 4096), kH100, kScratch).rows_zeroed_if_missed, 0);
}

void expect_levels_finish(const Plan& plan, const Problem& problem) {
  const bool is_private = plan.grouping == Grouping::kPrivateTables;
  int64_t size = is_private ? plan.private_tables.partials.size : problem.ids;
  for (const Level& level : plan.levels) {
    const int in_bytes =
        size_of(&level == plan.levels.data() && !is_private ? problem.value_dtype
                                                            : accumulator_of(problem.value_dtype));
    const int vector = level.teams.vector;
    const int batch =
        run_batch(problem.write, vector * in_bytes, vector * size_of(problem.table_dtype));
    expect_teams_cover(level.teams, problem.width, kBlockThreads);
    EXPECT_EQ(level.size, size);
    EXPECT_EQ(level.chunk % batch, 0);
    EXPECT_LE(level.chunk, kMaxChunk);
    EXPECT_LE(level.tile, level.chunk * level.teams.teams);
    EXPECT_LE(level.chunk * level.teams.teams, kMaxTile);
    EXPECT_GE(level.tiles * level.tile, size);
    EXPECT_LT((level.tiles - 1) * level.tile, size);
    size = level.partials.size;
  }
  EXPECT_EQ(size, 0);
}

void expect_sound(const Problem& problem, const DeviceLimits& limits) {
  const Plan plan = plan_segments(problem, limits, kScratch);
  const int64_t grad_bytes = problem.ids * problem.width * size_of(problem.value_dtype);
  EXPECT_LE(plan.workspace_bytes, 32 * problem.ids + grad_bytes / 8 + 16'000'000);
  if (plan.grouping == Grouping::kSharedRows) {
    const SharedRowsPlan& shared = plan.shared_rows;
    EXPECT_GE(shared.threads * kSharedRowsIdsPerThread, problem.ids);
    EXPECT_GE(shared.id_tiles * shared.threads / kWarpSize, problem.ids);
    EXPECT_GE(shared.blocks / shared.id_tiles * shared.tile * shared.vector, problem.width);
  } else {
    expect_levels_finish(plan, problem);
  }

  const bool needs_zeros =
      problem.write == Write::kOverwrite && plan.grouping != Grouping::kPrivateTables;
  EXPECT_EQ(plan.rows_zeroed_first + plan.rows_zeroed_if_missed,
            (needs_zeros ? problem.num_rows : 0));
  if (plan.grouping == Grouping::kPrivateTables) {
    const PrivateTablesPlan& tables = plan.private_tables;
    const int64_t cells = problem.num_rows * tables.teams.lanes * tables.teams.teams;
    expect_teams_cover(tables.teams, problem.width, kBlockThreads);
    EXPECT_LE(cells * tables.teams.vector * size_of(accumulator_of(problem.value_dtype)),
              kPrivateSharedBytes);
    EXPECT_GE(tables.slices * tables.chunk * tables.teams.teams, problem.ids);
  }
  if (plan.grouping == Grouping::kBucketSort) {
    const BucketPlan& sort = plan.sort.buckets;
    EXPECT_LE(sort.tile, kBucketTile);
    EXPECT_LE(sort.tiles, kBucketMaxTiles);
    EXPECT_GE(int64_t{sort.tiles} * sort.tile, problem.ids);
    EXPECT_LE(sort.buckets, kMaxBuckets);
    EXPECT_LE(sort.low_bits, kRadixMaxDigitBits);
    EXPECT_GE(int64_t{sort.buckets} << sort.low_bits, problem.num_rows);
    EXPECT_LE(problem.ids << sort.low_bits, int64_t{1} << 32);
  }
  if (plan.grouping == Grouping::kGridRadixSort) {
    const SortPlan& sort = plan.sort;
    EXPECT_LE(sort.blocks, limits.sm_count);
    EXPECT_LE(sort.span, kRadixMaxSpan);
    EXPECT_GE(int64_t{sort.blocks} * sort.span, problem.ids);
    EXPECT_LE(sort.digit_bits, kRadixMaxDigitBits);
    EXPECT_GE(int64_t{1} << (sort.passes * sort.digit_bits), problem.num_rows);
  }
}

TEST(SegmentsPlan, EveryPlanIsSound) {
  const std::pair<Dtype, Dtype> dtypes[] = {{Dtype::kFloat16, Dtype::kFloat16},
                                            {Dtype::kBFloat16, Dtype::kFloat32},
                                            {Dtype::kFloat32, Dtype::kFloat32},
                                            {Dtype::kFloat64, Dtype::kFloat64}};
  for (int64_t ids = 1; ids <= kMaxIdsOrRows; ids += ids / 2 + 1) {
    for (const int64_t rows : {1L, 2L, 9L, 33L, 64L, 1025L, 50'257L, 1L << 20, kMaxIdsOrRows}) {
      for (const int64_t width : {1, 3, 12, 50, 136, 264, 768, 4097, 65'536, 4'000'000}) {
        SCOPED_TRACE(testing::Message()
                     << "with " << ids << " ids and a table of " << rows << " x " << width);
        for (const auto& [value_dtype, table_dtype] : dtypes) {
          Problem problem = dense(ids, rows, width, value_dtype);
          problem.table_dtype = table_dtype;
          for (const Write write : {Write::kOverwrite, Write::kAdd}) {
            problem.write = write;
            for (const int sm_count : {1, 20, 132}) expect_sound(problem, {sm_count});
          }
        }
        if (HasFailure()) return;
      }
    }
  }
}

TEST(SegmentsPlan, BagsAndSparseGradientsAreAlwaysSorted) {
  Problem bags = dense(10'000, 8, 8);
  bags.is_sum_of_rows = false;
  EXPECT_EQ(plan_segments(bags, kH100, kScratch).grouping, Grouping::kGridRadixSort);
  EXPECT_EQ(plan_segments(bags, kH100, kScratch).rows_zeroed_first, 8);

  Problem sparse = dense(10'000, 8, 8);
  sparse.is_sparse = true;
  const Plan plan = plan_segments(sparse, kH100, kScratch);
  EXPECT_EQ(plan.grouping, Grouping::kGridRadixSort);
  EXPECT_EQ(plan.rows_zeroed_first + plan.rows_zeroed_if_missed, 0);
  EXPECT_GE(plan.row_count.scratch_offset, plan.row_count.counts_offset + 4 * sparse.ids);
}

}  // namespace
}  // namespace gpuops::segments
