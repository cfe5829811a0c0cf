#include <gtest/gtest.h>

#include "kernels/word2vec/plan.h"
#include "kernels/word2vec/tuning.h"
#include "support.h"

namespace gpuops::word2vec {
namespace {

alignas(kMaxVectorBytes) float memory[2];

Problem step_of(uint32_t examples, uint32_t rows, int64_t width) {
  const TableView table{memory, Dtype::kFloat32, rows, width, width, 1};
  return {.w_in = table, .w_out = table, .examples = examples, .update_out = true};
}

int64_t warps_of(const Problem& args) {
  return ceil_div(int64_t{args.examples}, int64_t{plan_word2vec(args, kH100).examples_per_warp});
}

TEST(Word2vecPlan, ExamplesInFlight) {
  constexpr uint32_t kExamples = 2112 * 100;
  EXPECT_EQ(warps_of(step_of(kExamples, 3, 128)), 1);
  EXPECT_EQ(warps_of(step_of(kExamples, 400, 128)), 100);
  EXPECT_EQ(warps_of(step_of(kExamples, 1'000'000, 128)), 2112);

  Problem args = step_of(kExamples, 400, 128);
  args.w_in.num_rows = 40;
  EXPECT_EQ(warps_of(args), 100);
  args.update_out = false;
  EXPECT_EQ(warps_of(args), 10);
  args.in_order = true;
  EXPECT_EQ(warps_of(args), 1);
}

TEST(Word2vecPlan, VectorsNeedBothTablesAligned) {
  EXPECT_EQ(plan_word2vec(step_of(1, 9, 100), kH100).vector, 4);
  EXPECT_EQ(plan_word2vec(step_of(1, 9, 102), kH100).vector, 1);
  for (const auto table : {&Problem::w_in, &Problem::w_out}) {
    const auto vector_after = [&](const auto& change) {
      Problem args = step_of(1, 9, 100);
      change(args.*table);
      return plan_word2vec(args, kH100).vector;
    };
    EXPECT_EQ(vector_after([](auto& view) { view.data = memory + 1; }), 1);
    EXPECT_EQ(vector_after([](auto& view) { view.row_stride = 102; }), 1);
    EXPECT_EQ(vector_after([](auto& view) { view.column_stride = 4; }), 1);
  }
}

TEST(Word2vecPlan, EveryPlanIsSound) {
  for (int64_t width = 0; width <= kMaxWidth; ++width) {
    for (const uint32_t examples : {1U, 5U, 2112U, 2113U, 100'003U, 4'000'000'000U}) {
      SCOPED_TRACE(testing::Message() << examples << " examples of width " << width);
      const Plan plan = plan_word2vec(step_of(examples, 50'000, width), kH100);
      const int64_t per_block = int64_t{plan.examples_per_warp} * plan.warps_per_block;
      EXPECT_GE(plan.warps_per_block, 1);
      EXPECT_LE(plan.warps_per_block, kMaxWarps);
      EXPECT_GE(plan.blocks * per_block, examples);
      EXPECT_LT((plan.blocks - 1) * per_block, examples);
      EXPECT_GE(plan.shared_bytes, width * 3 * size_of(Dtype::kFloat32) * plan.warps_per_block);
      EXPECT_LE(plan.shared_bytes, kMaxDynamicSharedBytes);
      EXPECT_EQ(width % plan.vector, 0);
      if (HasFailure()) return;
    }
  }
}

}  // namespace
}  // namespace gpuops::word2vec
