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
    const LookupPlan plan = plan_lookup(table, 1000, kH100);
    expect_teams_cover(plan.teams, width, kBlockThreads);
    return plan.teams.vector;
  };
  EXPECT_EQ(vector_for(0, 768, 768, 1), 8);
  EXPECT_EQ(vector_for(4, 768, 768, 1), 4);
  EXPECT_EQ(vector_for(0, 50, 64, 1), 2);
  EXPECT_EQ(vector_for(0, 64, 65, 1), 1);
  EXPECT_EQ(vector_for(0, 64, 128, 2), 1);
}

}  // namespace
}  // namespace gpuops::embedding
