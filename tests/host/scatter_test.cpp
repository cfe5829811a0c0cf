#include <gtest/gtest.h>

#include <array>

#include "kernels/scatter/plan.h"
#include "kernels/scatter/tuning.h"
#include "support.h"

namespace gpuops::scatter {
namespace {

using namespace segments;

Propagation job_of(uint32_t edges, uint32_t nodes, int64_t width, Dtype dtype = Dtype::kFloat32) {
  alignas(kMaxVectorBytes) static std::array<uint32_t, 4> memory;  // plans only look at addresses
  const Slices rows{memory.data(), dtype, width, {.dims = {{width, 1}}}};
  return {.edges = {edges, {.num_rows = nodes}, {.num_rows = nodes}, {.offsets = memory.data()}},
          .width = width,
          .x = rows,
          .reduce = Reduce::kSum,
          .out = rows};
}

TEST(ScatterPlan, AVectorStaysWithinAHead) {
  Propagation job = job_of(1000, 100, 24, Dtype::kBFloat16);
  EXPECT_EQ(plan_propagation(job, kH100).teams.vector, 8);
  job.weights.head_width = 6;
  EXPECT_EQ(plan_propagation(job, kH100).teams.vector, 2);
  job.weights.head_width = 3;
  EXPECT_EQ(plan_propagation(job, kH100).teams.vector, 1);
}

TEST(ScatterPlan, OnlyRowsThatAreRereadAndOverflowTheCacheAreSliced) {
  EXPECT_TRUE(plan_propagation(job_of(1'000'000, 100'000, 256), kH100).is_sliced);
  EXPECT_FALSE(plan_propagation(job_of(1'000'000, 10'000, 256), kH100).is_sliced);
  EXPECT_FALSE(plan_propagation(job_of(200'000, 100'000, 256), kH100).is_sliced);
}

Propagation gather_of(int64_t width) {
  Propagation job = job_of(1'000'000, 200'000, width);
  job.edges.by_target = {};
  job.only_copies = true;
  return job;
}

TEST(ScatterPlan, AGatherIsEitherSlicedWholeOrLookedUp) {
  for (const int64_t width : {1, 63, 64, 65, 96, 127, 128, 129, 192, 300}) {
    const bool has_whole_slices = width == 128 || width == 192;
    EXPECT_EQ(plan_propagation(gather_of(width), kH100).is_sliced, has_whole_slices) << width;
    EXPECT_EQ(table_to_look_up(gather_of(width), kH100).has_value(), !has_whole_slices) << width;
  }
}

TEST(ScatterPlan, TransposedRowsAreSlicedAndOneExpandedRowIsNot) {
  Propagation job = gather_of(64);
  job.x.row_stride = 0;
  EXPECT_FALSE(plan_propagation(job, kH100).is_sliced);
  job.x.row_stride = 1;
  job.x.columns.dims[0].stride = job.edges.sources.num_rows;
  EXPECT_TRUE(plan_propagation(job, kH100).is_sliced);
}

TEST(ScatterPlan, OnlyACopyIsLookedUp) {
  Propagation job = gather_of(1);
  job.only_copies = false;
  EXPECT_FALSE(table_to_look_up(job, kH100));
}

void expect_sound(const Propagation& job, const DeviceLimits& limits) {
  const PiecesPlan plan = plan_propagation(job, limits);
  expect_teams_cover(plan.teams, job.width, kBlockThreads);
  EXPECT_GE(plan.entry_tiles * plan.tile(), job.edges.count);
  EXPECT_GE(plan.row_tiles * plan.row_tile, job.edges.targets.num_rows);
  EXPECT_LE((plan.tile() + 2 * kPiece) * kPieceSlotBytes, kMaxDynamicSharedBytes);
  EXPECT_LE(plan.workspace_bytes, (job.edges.count / 16 + 2) * job.width * sizeof(float));

  int64_t longest_run = kPiece;
  for (const MergeLevel& level : std::span(plan.merges).first(plan.merge_count)) {
    expect_teams_cover(level.teams, job.width, kBlockThreads);
    EXPECT_EQ(level.span, longest_run);
    EXPECT_LE(level.windows, level.teams.teams * level.teams.lanes);
    EXPECT_GE(level.blocks / level.teams.column_tiles * level.windows * level.span,
              job.edges.count);
    longest_run *= kPieceFanIn;
  }
  EXPECT_GE(longest_run, job.edges.count);
}

TEST(ScatterPlan, EveryPlanIsSound) {
  for (int64_t edges = 0; edges <= kMaxIdsOrRows; edges += edges / 2 + 1) {
    for (const int64_t width : {1, 3, 4, 12, 50, 136, 264, 4097, 65'536}) {
      SCOPED_TRACE(testing::Message() << "with " << edges << " edges of width " << width);
      for (const uint32_t nodes : {1, 1000, 10'000'000}) {
        for (const Dtype dtype : {Dtype::kFloat16, Dtype::kFloat32}) {
          for (const int sms : {1, 132}) expect_sound(job_of(edges, nodes, width, dtype), {sms});
        }
      }
      if (HasFailure()) return;
    }
  }
}

}  // namespace
}  // namespace gpuops::scatter
