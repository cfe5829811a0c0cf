#include "kernels/bags/plan.h"

#include <string>

#include "expect.h"
#include "kernels/segments/tuning.h"

namespace gpuops::embedding {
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

// tests/bags/test_thresholds.py runs the kernels on both sides of the same values.
void test_merges_follow_the_longest_possible_bag() {
  int merges = 0;
  for (const uint32_t length : {128U, 16'384U, 2'097'152U, 268'435'456U}) {
    EXPECT(plan_pool(equal_bags(3, length - 1)).merges == merges);
    EXPECT(plan_pool(bags_with_offsets(length - 1, table_of(64))).merges == merges);
    ++merges;
    EXPECT(plan_pool(equal_bags(3, length)).merges == merges);
    EXPECT(plan_pool(bags_with_offsets(length, table_of(64))).merges == merges);
  }
}

void test_bags_known_to_be_short_need_no_workspace() {
  const PoolPlan plan = plan_pool(equal_bags(1'000'000, 127));
  EXPECT(plan.windows == 0 && plan.workspace_bytes == 0);
}

void test_vectors_follow_the_least_aligned_argument() {
  const auto vector_for = [](int64_t width, int start) {
    PoolArgs args = equal_bags(3, 5);
    args.table = table_of(width);
    args.table.data = memory + start;
    return plan_pool(args).teams.vector;
  };
  EXPECT(vector_for(64, 0) == 8);
  EXPECT(vector_for(64, 8) == 4);
  EXPECT(vector_for(50, 0) == 2);
  EXPECT(vector_for(33, 0) == 1);

  const RowsView grad{memory + 4, Dtype::kBFloat16, StridedLayout::linear(64), 1};
  EXPECT(plan_bag_dots({.table = table_of(64), .grad = grad}).vector == 2);
}

void expect_sound_pool(const PoolArgs& args) {
  const PoolPlan plan = plan_pool(args);
  const Teams& teams = plan.teams;
  const int64_t width = args.table.width;
  EXPECT(width % teams.vector == 0);
  EXPECT(teams.teams >= 1 && teams.lanes * teams.teams <= kPoolThreads);
  EXPECT(teams.column_tiles == ceil_div(width, int64_t{teams.lanes} * teams.vector));
  if (plan.merges == 0) return;

  const int64_t column_bytes =
      size_of(accumulator_of(args.table.dtype)) + (args.bags.mode == BagMode::kMax ? 4 : 0);
  const int64_t partial_bytes = plan.workspace_bytes - plan.partials_offset;
  EXPECT(plan.windows * kBagChunk >= args.ids.count);
  EXPECT(plan.partials_offset >= plan.owners_offset + 4 * plan.windows);
  EXPECT(partial_bytes >= plan.windows * width * column_bytes);
  EXPECT(plan.workspace_bytes <= plan.windows * (4 + 16 * width) + 1024);
}

void expect_sound_dots(const PoolArgs& bags) {
  const TableView& table = bags.table;
  const RowsView grad{memory, table.dtype, StridedLayout::linear(table.width), 1};
  const BagDotsPlan plan = plan_bag_dots({table, grad, bags.ids, bags.bags});
  const int64_t ids = bags.ids.count;
  EXPECT(table.width % plan.vector == 0);
  EXPECT(kWarpSize % plan.lanes == 0);
  EXPECT(plan.blocks * (kBlockThreads / plan.lanes) * kMembersPerThread >= ids);
  EXPECT(plan.members.bags_offset >= plan.members.rows_offset + 8 * ids);
  EXPECT(plan.members.sizes_offset >= plan.members.bags_offset + 4 * ids);
  EXPECT(plan.workspace_bytes >= plan.members.sizes_offset + 4 * bags.bags.count);
}

void test_every_plan_is_sound() {
  for (int64_t ids = 1; ids <= kMaxIdsOrRows; ids += ids / 2 + 1) {
    for (const int64_t width : {1, 3, 12, 50, 136, 264, 768, 4097, 65'536}) {
      testing::context = "with " + std::to_string(ids) + " ids of width " + std::to_string(width);
      for (const Dtype dtype : {Dtype::kFloat16, Dtype::kFloat32, Dtype::kFloat64}) {
        expect_sound_pool(bags_with_offsets(ids, table_of(width, dtype)));
        expect_sound_pool(bags_with_offsets(ids, table_of(width, dtype), BagMode::kMax));
        expect_sound_dots(bags_with_offsets(ids, table_of(width, dtype)));
      }
    }
  }
  testing::context.clear();
}

}  // namespace
}  // namespace gpuops::embedding

int main() {
  using namespace gpuops::embedding;
  test_merges_follow_the_longest_possible_bag();
  test_bags_known_to_be_short_need_no_workspace();
  test_vectors_follow_the_least_aligned_argument();
  test_every_plan_is_sound();
  return gpuops::testing::finish();
}
