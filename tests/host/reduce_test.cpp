#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "kernels/reduce/grid_plan.h"
#include "kernels/reduce/plan.h"
#include "kernels/reduce/tuning.h"
#include "support.h"

namespace gpuops::reduce {
namespace {

using Dims = std::vector<Dim>;

// A contiguous tensor. Bit i of `reduced` says whether dim i is.
Dims contiguous(const std::vector<int64_t>& sizes, unsigned reduced) {
  Dims dims(sizes.size());
  int64_t in_stride = 1;
  int64_t out_stride = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    dims[i] = {sizes[i], {in_stride, out_stride}, (reduced >> i & 1) != 0};
    in_stride *= sizes[i];
    if (!dims[i].is_named) out_stride *= sizes[i];
  }
  return dims;
}

Dims reversed(Dims dims) {
  std::ranges::reverse(dims);
  return dims;
}

Plan plan_of(const Dims& dims, Op op = Op::kSum, Dtype dtype = Dtype::kBFloat16, int64_t splits = 0,
             int sm_count = 132) {
  return plan_reduce({dims, op, dtype, 0, splits}, {sm_count});
}

TEST(ReducePlan, Strategies) {
  EXPECT_EQ(plan_of(contiguous({0, 8}, 0b10)).strategy, Strategy::kEmpty);
  EXPECT_EQ(plan_of(contiguous({1000, 0}, 0b10)).strategy, Strategy::kElementwise);
  EXPECT_EQ(plan_of(contiguous({1000, 4}, 0b10)).strategy, Strategy::kElementwise);
  EXPECT_EQ(plan_of(contiguous({1000, 5}, 0b10)).strategy, Strategy::kShortRows);
  EXPECT_EQ(plan_of(contiguous({1000, 63}, 0b10)).strategy, Strategy::kShortRows);
  EXPECT_EQ(plan_of(contiguous({1000, 64}, 0b10)).strategy, Strategy::kRows);
  EXPECT_EQ(plan_of(contiguous({1000, 64}, 0b01)).strategy, Strategy::kColumns);
  EXPECT_EQ(plan_of(contiguous({256, 256, 784}, 0b101)).strategy, Strategy::kOuterAndInner);
  EXPECT_EQ(plan_of(contiguous({512, 2048, 49}, 0b101)).strategy, Strategy::kFoldedColumns);
}

TEST(ReducePlan, OnlyExactReducersReorderTrailingDims) {
  const Dims transposed = reversed(contiguous({4095, 8191}, 0b11));
  EXPECT_EQ(plan_of(transposed, Op::kMax).shape.reduced.rank, 1);
  EXPECT_EQ(plan_of(transposed, Op::kSum, Dtype::kInt32).shape.reduced.rank, 1);
  EXPECT_EQ(plan_of(transposed, Op::kSum).shape.reduced.dims[0].stride, 8191);
  EXPECT_EQ(plan_of(transposed, Op::kArgMax).shape.reduced.dims[0].stride, 8191);
  EXPECT_EQ(plan_of(transposed).strategy, Strategy::kGathered);
  EXPECT_EQ(plan_of(reversed(contiguous({4096, 8191}, 0b11))).strategy, Strategy::kFoldedColumns);
}

TEST(ReducePlan, FewTransposedRowsLeaveFewLinesIdle) {
  const auto lines_for = [](int64_t rows) {
    return plan_of(reversed(contiguous({1'000'001, rows}, 0b11))).gather.lines;
  };
  EXPECT_EQ(lines_for(17), 8);
  EXPECT_EQ(lines_for(33), 16);
  EXPECT_EQ(lines_for(63), 32);
}

TEST(ReducePlan, GatheredOffsetsFitIn32Bits) {
  const auto strategy_for = [](int64_t stride) {
    return plan_of({{9, {1, 0}, true}, {9, {stride, 0}, true}}).strategy;
  };
  EXPECT_EQ(strategy_for((1 << 29) - 2), Strategy::kGathered);
  EXPECT_EQ(strategy_for((1 << 29) - 1), Strategy::kRows);
}

TEST(ReducePlan, ColumnsOfIntegersTakeVectors) {
  for (const Dtype dtype : {Dtype::kInt8, Dtype::kInt16, Dtype::kInt32, Dtype::kInt64}) {
    EXPECT_GT(plan_of(contiguous({4096, 4096}, 0b01), Op::kMax, dtype).columns.vector, 1);
  }
}

TEST(ReducePlan, WholeTensorsTakeFewStages) {
  EXPECT_EQ(plan_of(reversed(contiguous({16'383, 8191}, 0b11))).stages, 3);
  EXPECT_EQ(plan_of(contiguous({2048}, 1)).stages, 1);
  EXPECT_EQ(plan_of(reversed(contiguous({64, 64}, 0b11))).stages, 1);
  EXPECT_EQ(plan_of(contiguous({int64_t{1} << 34}, 1)).stages, 2);
  EXPECT_EQ(plan_of(contiguous({1 << 28}, 1), Op::kSum, Dtype::kFloat32, 1).stages, 1);
  EXPECT_EQ(plan_of(contiguous({1 << 28}, 1), Op::kSum, Dtype::kFloat32, 64).grid.blocks, 64);
}

// Batch invariance rests on every share of the work being a whole subtree.
void expect_subtrees_cover(const Plan& plan) {
  if (plan.strategy == Strategy::kRows || plan.strategy == Strategy::kOuterAndInner) {
    const RowsPlan& rows = plan.rows;
    EXPECT_TRUE(is_power_of_two(rows.steps));
    EXPECT_TRUE(is_power_of_two(rows.threads_per_output));
    EXPECT_TRUE(rows.steps == 1 || rows.threads_per_output >= kWarpSize);
    EXPECT_GE(plan.splits * rows.threads_per_output * rows.steps, rows.pieces);
    EXPECT_GE(plan.grid.blocks * kBlockThreads,
              plan.shape.outputs * plan.splits * rows.threads_per_output);
  }
  if (plan.strategy == Strategy::kColumns || plan.strategy == Strategy::kFoldedColumns) {
    const ColumnsPlan& columns = plan.columns;
    EXPECT_TRUE(is_power_of_two(columns.chunk));
    EXPECT_LE(plan.shared_bytes, kMaxDynamicSharedBytes);
    EXPECT_TRUE(plan.splits == 1 || is_power_of_two(columns.teams));
    EXPECT_LE(columns.lanes * columns.teams, kBlockThreads);
    EXPECT_GE(plan.splits * columns.teams * columns.chunk, plan.shape.length);
    EXPECT_GE(columns.column_tiles * columns.lanes * columns.vector * columns.spread,
              plan.shape.outputs);
  }
  if (plan.strategy == Strategy::kGathered) {
    EXPECT_TRUE(is_power_of_two(plan.gather.line_length));
    EXPECT_EQ(plan.splits, ceil_div(plan.shape.length, plan.gather.line_length));
    EXPECT_GE(plan.grid.blocks * plan.gather.lines, plan.shape.outputs * plan.splits);
  }
  if (plan.stages == 3) {
    const MergePlan& groups = plan.group_merge;
    EXPECT_EQ(groups.steps * merge_batch(state_bytes(plan)) * groups.threads_per_output,
              kMergeGroup);
    EXPECT_EQ(plan.merge.partials, ceil_div(groups.partials, kMergeGroup));
  }
  if (plan.stages == 2) {
    const MergePlan& merge = plan.merge;
    EXPECT_TRUE(is_power_of_two(merge.steps));
    EXPECT_TRUE(is_power_of_two(merge.threads_per_output));
    EXPECT_GE(merge.steps * merge_batch(state_bytes(plan)) * merge.threads_per_output,
              merge.partials);
    EXPECT_EQ(merge.places.offset_of(plan.shape.outputs - 1) + plan.splits,
              merge.outputs * merge.partials);
  }
}

void expect_sound(const Dims& dims, int64_t elements) {
  for (const Op op : {Op::kSum, Op::kMax, Op::kLogSumExp, Op::kArgMax}) {
    for (const Dtype dtype : {Dtype::kInt8, Dtype::kBFloat16, Dtype::kFloat64}) {
      for (const int64_t splits : {0, 1, 5, 1000}) {
        for (const int sm_count : {2, 132}) {
          const Plan plan = plan_of(dims, op, dtype, splits, sm_count);
          expect_subtrees_cover(plan);
          if (splits == 0) {
            EXPECT_LE(plan.workspace_bytes, elements * size_of(dtype) / 100 + 4'000'000);
          }
          if (splits > 0 && plan.count < (1 << 23)) {
            EXPECT_LE(plan.splits, splits);
          }
        }
      }
    }
  }
}

TEST(ReducePlan, EveryPlanIsSound) {
  const std::vector<int64_t> sizes = {1, 3, 16, 49, 256, 1025, 40'000, 3'000'000};
  for (const int64_t a : sizes) {
    for (const int64_t b : sizes) {
      for (const int64_t c : sizes) {
        if (a * b > (int64_t{1} << 36) / c) continue;
        for (unsigned reduced = 0; reduced < 8; ++reduced) {
          SCOPED_TRACE(testing::Message()
                       << "with sizes " << a << ", " << b << ", " << c << " and dims " << reduced);
          expect_sound(contiguous({a, b, c}, reduced), a * b * c);
          expect_sound(reversed(contiguous({a, b, c}, reduced)), a * b * c);
          if (HasFailure()) return;
        }
      }
    }
  }
}

}  // namespace
}  // namespace gpuops::reduce
