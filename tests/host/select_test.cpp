#include <gtest/gtest.h>

#include <numeric>

#include "kernels/common/alignment.h"
#include "kernels/select/plan.h"
#include "kernels/select/tuning.h"
#include "support.h"

namespace gpuops::select {
namespace {

TopKPlan plan_of(Dtype dtype, int64_t slices, uint32_t length, uint32_t k) {
  return plan_topk({.dtype = dtype,
                    .slices = slices,
                    .length = length,
                    .k = k,
                    .starts = StridedLayout::linear(length),
                    .stride = 1},
                   kH100);
}

void expect_sound(Dtype dtype, int64_t slices, uint32_t length, uint32_t k) {
  SCOPED_TRACE(testing::Message() << size_of(dtype) << " " << slices << " " << length << " " << k);
  const TopKPlan plan = plan_of(dtype, slices, length, k);
  const int64_t vector = vector_capacity(dtype);
  if (plan.strategy == Strategy::kTournament) {
    EXPECT_GE(plan.tournament.lanes * plan.tournament.chunk, length);
    EXPECT_LE(plan.tournament.chunk, plan.tournament.lanes);
  } else if (plan.strategy == Strategy::kRadix) {
    EXPECT_GE(int64_t{plan.radix.tiles} * plan.radix.tile_vectors * vector, length);
  } else if (plan.strategy != Strategy::kSort) {
    EXPECT_TRUE(is_power_of_two(plan.keeper.threads));
    EXPECT_GT(plan.keeper.room, k);
    EXPECT_LE(plan.keeper.shared_bytes, kMaxDynamicSharedBytes);
  }
  if (plan.maxima.chunks > 0) {
    EXPECT_GT(plan.maxima.chunks, k);
    EXPECT_GE(int64_t{plan.maxima.chunks} * plan.maxima.chunk_vectors * vector, length);
  }
}

TEST(TopKPlan, CoversEverySliceAndFitsItsBlock) {
  for (const Dtype dtype : {Dtype::kInt8, Dtype::kBFloat16, Dtype::kFloat32, Dtype::kInt64}) {
    for (const int64_t slices : {1, 132, 395, 396, 100'000}) {
      for (int64_t length = 1; length <= kMaxLength; length += length / 3 + 1) {
        for (const uint32_t k : {1, 48, 49, 300, 512, 513, 2048, 2049}) {
          if (k <= length) expect_sound(dtype, slices, length, k);
        }
      }
    }
  }
}

TEST(TopKPlan, SpreadsOnlyFewLongSlices) {
  EXPECT_EQ(plan_of(Dtype::kFloat32, 1, 1 << 20, 50).strategy, Strategy::kSpreadMaxima);
  EXPECT_EQ(plan_of(Dtype::kFloat32, 1, 1 << 13, 50).strategy, Strategy::kMaxima);
  EXPECT_EQ(plan_of(Dtype::kFloat32, 1000, 1 << 20, 50).workspace_bytes, 0);
}

TEST(NearestPlan, FewQueriesSpreadTheirPointsOverTheGpu) {
  Nearest problem{.dtype = Dtype::kFloat32,
                  .batches = 1,
                  .width = 3,
                  .k = 1,
                  .queries = {.count = 12},
                  .points = {.count = int64_t{100} * kTilePoints}};
  EXPECT_EQ(plan_nearest(problem, kH100).splits, 100);
  problem.k = kMaxNeighboursPerPass;
  EXPECT_LT(plan_nearest(problem, kH100).workspace_bytes,
            4 * problem.queries.count * problem.points.count);
}

TEST(NearestPlan, VisitsEveryTileOnceInAWorkspaceThatDoesNotGrowWithThePoints) {
  for (const int64_t queries : {1, 2000, 100'000}) {
    for (int64_t points = 100; points <= kMaxLength; points = points * 3 + 1) {
      const NearestPlan plan = plan_nearest({.dtype = Dtype::kFloat32,
                                             .batches = 1,
                                             .width = 3,
                                             .k = 10,
                                             .queries = {.count = queries},
                                             .points = {.count = points}},
                                            kH100);
      EXPECT_GE(int64_t{plan.splits} * plan.tiles_per_split * kTilePoints, points);
      EXPECT_EQ(std::gcd(plan.tile_step, plan.tiles_per_split), 1);
      EXPECT_LT(plan.tile_step, plan.tiles_per_split);
      EXPECT_LE(plan.workspace_bytes, plan.blocks * plan.shared_bytes);
      EXPECT_LE(plan.workspace_bytes, 2 << 20);
    }
  }
}

}  // namespace
}  // namespace gpuops::select
