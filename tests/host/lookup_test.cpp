#include <gtest/gtest.h>

#include "kernels/segments/lookup_plan.h"
#include "kernels/segments/tuning.h"
#include "support.h"

namespace gpuops::segments {
namespace {

TEST(LookupPlan, VectorsFollowAlignment) {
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

TEST(LookupPlan, ABlockFindsTheRowOfEachOfItsWords) {
  for (int64_t width = 1; width < 5000; ++width) {
    for (const int64_t ids : {3, 1'000'000}) {
      const TableView table{nullptr, Dtype::kFloat16, 10, width, 1, 10};
      const LookupPlan plan = plan_lookup(table, ids, kH100);
      const int stretch = kBlockThreads * plan.words_per_thread;
      const int period = plan.by_period.divisor;
      ASSERT_GE(plan.blocks * stretch, ids * width);
      for (int number = 0; number < period - 1 + stretch; ++number) {
        const int64_t row = plan.by_period.quotient(number);
        ASSERT_TRUE(row == number / period && row < plan.max_rows) << "at width " << width;
      }
    }
  }
}

}  // namespace
}  // namespace gpuops::segments
