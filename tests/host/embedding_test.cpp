#include <gtest/gtest.h>

#include "kernels/embedding/plan.h"
#include "kernels/embedding/tuning.h"
#include "support.h"

namespace gpuops::embedding {
namespace {

TEST(EmbeddingPlan, LookupVectorsFollowAlignment) {
  alignas(kMaxVectorBytes) static uint16_t memory[8];
  const auto vector_for = [](int start, int64_t width, int64_t row_stride, int64_t column_stride) {
    const TableView table{memory + start, Dtype::kFloat16, 10, width, row_stride, column_stride};
    return plan_lookup(table, 1000, kH100).vector;
  };
  EXPECT_EQ(vector_for(0, 768, 768, 1), 8);
  EXPECT_EQ(vector_for(4, 768, 768, 1), 4);
  EXPECT_EQ(vector_for(0, 50, 64, 1), 2);
  EXPECT_EQ(vector_for(0, 64, 65, 1), 1);
  EXPECT_EQ(vector_for(0, 64, 128, 2), 1);
}

TEST(EmbeddingPlan, ABlockFindsTheRowOfEachOfItsWords) {
  for (int64_t width = 1; width < 5000; ++width) {
    for (const int64_t ids : {3, 1'000'000}) {
      const TableView table{nullptr, Dtype::kFloat16, 10, width, 1, 10};
      const LookupPlan plan = plan_lookup(table, ids, kH100);
      const uint64_t stretch = uint64_t{kBlockThreads} * plan.words_per_thread;
      ASSERT_GE(plan.blocks * stretch, ids * width);
      for (uint64_t number = 0; number < plan.period - 1 + stretch; ++number) {
        const uint64_t row = number * plan.reciprocal >> 31;
        ASSERT_TRUE(row == number / plan.period && row < plan.max_rows) << "at width " << width;
      }
    }
  }
}

}  // namespace
}  // namespace gpuops::embedding
