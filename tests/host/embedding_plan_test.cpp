#include <algorithm>
#include <sstream>
#include <utility>

#include "expect.h"
#include "kernels/segments/plan.h"
#include "kernels/segments/tuning.h"

namespace gpuops::embedding {
namespace {

constexpr DeviceLimits kH100{.sm_count = 132};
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
void test_groupings_change_at_their_thresholds() {
  EXPECT(grouping_of(0, 1000) == Grouping::kNothing);
  EXPECT(grouping_of(8192, 1000) == Grouping::kRankSort);
  EXPECT(grouping_of(8193, 1000) == Grouping::kGridRadixSort);
  EXPECT(grouping_of(132 * 32768, 1000) == Grouping::kGridRadixSort);
  EXPECT(grouping_of(132 * 32768 + 1, 1000) == Grouping::kCubRadixSort);
  EXPECT(grouping_of(10'000, 64) == Grouping::kPrivateTables);
  EXPECT(grouping_of(10'000, 65) == Grouping::kGridRadixSort);
  EXPECT(grouping_of(640, 10) == Grouping::kPrivateTables);
  EXPECT(grouping_of(639, 10) == Grouping::kRankSort);
  EXPECT(grouping_of(10'000, 50, 315) == Grouping::kPrivateTables);
  EXPECT(grouping_of(10'000, 50, 316) == Grouping::kGridRadixSort);
}

void test_only_bits_in_use_are_sorted() {
  Problem problem = dense(100'000, 1024, 8);
  EXPECT(plan_segments(problem, kH100, kScratch).sort.passes == 1);
  problem.may_skip = true;  // skipped ids need one more value
  EXPECT(plan_segments(problem, kH100, kScratch).sort.passes == 2);
}

void test_hit_rows_of_a_large_table_are_written_once() {
  EXPECT(plan_segments(dense(131'072, 128'256, 4096), kH100, kScratch).rows_zeroed_first == 0);
  EXPECT(plan_segments(dense(8192, 128'256, 4096), kH100, kScratch).rows_zeroed_if_missed == 0);
}

void expect_teams_cover(const Teams& teams, int64_t width) {
  const int64_t tile_width = int64_t{teams.lanes} * teams.vector;
  EXPECT(width % teams.vector == 0);
  EXPECT(teams.teams >= 1 && teams.lanes * teams.teams <= kBlockThreads);
  EXPECT(teams.column_tiles * tile_width >= width);
  EXPECT((teams.column_tiles - 1) * tile_width < width);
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
    expect_teams_cover(level.teams, problem.width);
    EXPECT(level.size == size);
    EXPECT(level.chunk % batch == 0 && level.chunk <= kMaxChunk);
    EXPECT(level.tile <= level.chunk * level.teams.teams);
    EXPECT(level.chunk * level.teams.teams <= kMaxTile);
    EXPECT(level.tiles * level.tile >= size && (level.tiles - 1) * level.tile < size);
    size = level.partials.size;
  }
  EXPECT(size == 0);
}

void expect_sound(const Problem& problem, const DeviceLimits& limits) {
  const Plan plan = plan_segments(problem, limits, kScratch);
  const int64_t grad_bytes = problem.ids * problem.width * size_of(problem.value_dtype);
  EXPECT(plan.workspace_bytes <= 32 * problem.ids + grad_bytes / 8 + 16'000'000);
  expect_levels_finish(plan, problem);

  const bool needs_zeros =
      problem.write == Write::kOverwrite && plan.grouping != Grouping::kPrivateTables;
  EXPECT(plan.rows_zeroed_first + plan.rows_zeroed_if_missed ==
         (needs_zeros ? problem.num_rows : 0));
  if (plan.grouping == Grouping::kPrivateTables) {
    const PrivateTablesPlan& tables = plan.private_tables;
    const int64_t cells = problem.num_rows * tables.teams.lanes * tables.teams.teams;
    expect_teams_cover(tables.teams, problem.width);
    EXPECT(cells * tables.teams.vector * size_of(accumulator_of(problem.value_dtype)) <=
           kPrivateSharedBytes);
    EXPECT(tables.slices * tables.chunk * tables.teams.teams >= problem.ids);
  }
  if (plan.grouping == Grouping::kGridRadixSort) {
    const SortPlan& sort = plan.sort;
    EXPECT(sort.blocks <= limits.sm_count && sort.span <= kRadixMaxSpan);
    EXPECT(int64_t{sort.blocks} * sort.span >= problem.ids);
    EXPECT(sort.digit_bits <= kRadixMaxDigitBits);
    EXPECT(int64_t{1} << (sort.passes * sort.digit_bits) >= problem.num_rows);
  }
}

void test_every_plan_is_sound() {
  const std::pair<Dtype, Dtype> dtypes[] = {{Dtype::kFloat16, Dtype::kFloat16},
                                            {Dtype::kBFloat16, Dtype::kFloat32},
                                            {Dtype::kFloat32, Dtype::kFloat32},
                                            {Dtype::kFloat64, Dtype::kFloat64}};
  for (int64_t ids = 1; ids <= kMaxIdsOrRows; ids += ids / 2 + 1) {
    for (const int64_t rows : {1L, 2L, 9L, 33L, 64L, 1025L, 50'257L, kMaxIdsOrRows}) {
      for (const int64_t width : {1, 3, 12, 50, 136, 264, 768, 4097, 65'536, 4'000'000}) {
        std::ostringstream context;
        context << "with " << ids << " ids and a table of " << rows << " x " << width;
        testing::context = context.str();
        for (const auto& [value_dtype, table_dtype] : dtypes) {
          Problem problem = dense(ids, rows, width, value_dtype);
          problem.table_dtype = table_dtype;
          for (const Write write : {Write::kOverwrite, Write::kAdd}) {
            problem.write = write;
            for (const int sm_count : {1, 20, 132}) expect_sound(problem, {sm_count});
          }
        }
      }
    }
  }
  testing::context.clear();
}

void test_bags_and_sparse_gradients_are_always_sorted() {
  Problem bags = dense(10'000, 8, 8);
  bags.bags = 100;
  EXPECT(plan_segments(bags, kH100, kScratch).grouping == Grouping::kGridRadixSort);
  EXPECT(plan_segments(bags, kH100, kScratch).rows_zeroed_first == 8);

  Problem sparse = dense(10'000, 8, 8);
  sparse.is_sparse = true;
  const Plan plan = plan_segments(sparse, kH100, kScratch);
  EXPECT(plan.grouping == Grouping::kGridRadixSort);
  EXPECT(plan.rows_zeroed_first + plan.rows_zeroed_if_missed == 0);
  EXPECT(plan.row_count.scratch_offset >= plan.row_count.counts_offset + 4 * sparse.ids);
}

void test_lookup_vectors_follow_alignment() {
  alignas(kMaxVectorBytes) static uint16_t memory[8];
  const auto vector_for = [](int start, int64_t width, int64_t row_stride, int64_t column_stride) {
    const TableView table{memory + start, Dtype::kFloat16, 10, width, row_stride, column_stride};
    const LookupPlan plan = plan_lookup(table, 1000, kH100);
    expect_teams_cover(plan.teams, width);
    return plan.teams.vector;
  };
  EXPECT(vector_for(0, 768, 768, 1) == 8);
  EXPECT(vector_for(4, 768, 768, 1) == 4);
  EXPECT(vector_for(0, 50, 64, 1) == 2);
  EXPECT(vector_for(0, 64, 65, 1) == 1);
  EXPECT(vector_for(0, 64, 128, 2) == 1);
}

}  // namespace
}  // namespace gpuops::embedding

int main() {
  using namespace gpuops::embedding;
  test_groupings_change_at_their_thresholds();
  test_only_bits_in_use_are_sorted();
  test_hit_rows_of_a_large_table_are_written_once();
  test_every_plan_is_sound();
  test_bags_and_sparse_gradients_are_always_sorted();
  test_lookup_vectors_follow_alignment();
  return gpuops::testing::finish();
}
