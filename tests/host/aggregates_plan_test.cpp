#include <algorithm>
#include <string>
#include <vector>

#include "expect.h"
#include "kernels/aggregates/plan.h"
#include "kernels/aggregates/tuning.h"
#include "kernels/word2vec/plan.h"

namespace gpuops::aggregates {
namespace {

constexpr DeviceLimits kH100{.sm_count = 132};
constexpr Dtype kFloatingDtypes[] = {Dtype::kFloat16, Dtype::kBFloat16, Dtype::kFloat32,
                                     Dtype::kFloat64};

alignas(kMaxVectorBytes) float memory[2];

Product product_of(int64_t rows, int64_t depth, int64_t columns) {
  return {.rows = rows, .columns = columns, .depth = depth};
}

Word2vecArgs step_of(uint32_t examples, uint32_t rows, int64_t width) {
  const embedding::TableView table{memory, Dtype::kFloat32, rows, width, width, 1};
  return {.w_in = table, .w_out = table, .examples = examples, .update_out = true};
}

int64_t warps_of(const Word2vecArgs& args) {
  return ceil_div(int64_t{args.examples}, int64_t{plan_word2vec(args, kH100).examples_per_warp});
}

// tests/aggregates/test_thresholds.py runs the kernels on both sides of the same values.
void test_thresholds() {
  EXPECT(kSmallBatchBytes == 2'000 && kLargeBatchBytes == 32'000);
  EXPECT(sizeof(FlatPair) == 32 && sizeof(StridedPair) == 304 && sizeof(Product) == 80);
  EXPECT(kBlockThreads * kPartialsPerThread == 2048);
  EXPECT(kTileDepth == 32);
  for (const Dtype dtype : kFloatingDtypes) {
    const int64_t tile = 16'384 / size_of(dtype);
    EXPECT(blocks_of({.size = 1}, dtype) == 1);
    EXPECT(blocks_of({.size = tile}, dtype) == 1);
    EXPECT(blocks_of({.size = tile + 1}, dtype) == 2);
    EXPECT(blocks_of({.size = (tile << 22) + 1}, dtype) == (1 << 22) + 1);
  }
  EXPECT(tiles_of(product_of(64, 1, 64)) == 1);
  EXPECT(tiles_of(product_of(65, 1, 129)) == 6);
  EXPECT(splits_of(product_of(1, 0, 1)) == 1);
  EXPECT(splits_of(product_of(1, 2048, 1)) == 1);
  EXPECT(splits_of(product_of(1, 2049, 1)) == 2);

  EXPECT(fills_gpu_alone(product_of(512, 64, 1024)));
  EXPECT(!fills_gpu_alone(product_of(512, 63, 1024)));
  EXPECT(fills_gpu_alone(product_of(1, 4200, 8129)));
  EXPECT(!fills_gpu_alone(product_of(1, 4200, 8128)));
  EXPECT(!fills_gpu_alone(product_of(1 << 20, 0, 1 << 20)));
  EXPECT(!fills_gpu_alone(product_of(0, 1 << 20, 1 << 20)));
}

void test_only_split_items_take_workspace() {
  for (const Dtype dtype : kFloatingDtypes) {
    const int64_t tile = 16'384 / size_of(dtype);
    const int64_t partial_bytes = std::max(size_of(dtype), 4);
    Pairs pairs{.dtype = dtype, .flat = {{.size = 1}, {.size = tile}}};
    EXPECT(dot_workspace_bytes(pairs) == 0);
    pairs.flat.push_back({.size = tile + 1});
    pairs.strided.push_back({{.size = 3 * tile}});
    EXPECT(dot_workspace_bytes(pairs) == 5 * partial_bytes);

    std::vector<Product> products{product_of(100, 2048, 100), product_of(3, 0, 3)};
    EXPECT(product_workspace_bytes(products, dtype) == 0);
    products.push_back(product_of(5, 4097, 7));
    EXPECT(product_workspace_bytes(products, dtype) == partial_bytes * 3 * 5 * 7);
  }
}

void test_examples_in_flight() {
  constexpr uint32_t kExamples = 2112 * 100;
  EXPECT(warps_of(step_of(kExamples, 3, 128)) == 1);
  EXPECT(warps_of(step_of(kExamples, 400, 128)) == 100);
  EXPECT(warps_of(step_of(kExamples, 1'000'000, 128)) == 2112);

  Word2vecArgs args = step_of(kExamples, 400, 128);
  args.w_in.num_rows = 40;
  EXPECT(warps_of(args) == 100);
  args.update_out = false;
  EXPECT(warps_of(args) == 10);
  args.in_order = true;
  EXPECT(warps_of(args) == 1);
}

void test_vectors_need_both_tables_aligned() {
  EXPECT(plan_word2vec(step_of(1, 9, 100), kH100).vector == 4);
  EXPECT(plan_word2vec(step_of(1, 9, 102), kH100).vector == 1);
  for (const auto table : {&Word2vecArgs::w_in, &Word2vecArgs::w_out}) {
    const auto vector_after = [&](const auto& change) {
      Word2vecArgs args = step_of(1, 9, 100);
      change(args.*table);
      return plan_word2vec(args, kH100).vector;
    };
    EXPECT(vector_after([](auto& view) { view.data = memory + 1; }) == 1);
    EXPECT(vector_after([](auto& view) { view.row_stride = 102; }) == 1);
    EXPECT(vector_after([](auto& view) { view.column_stride = 4; }) == 1);
  }
}

void test_every_word2vec_plan_is_sound() {
  for (int64_t width = 0; width <= kMaxWord2vecWidth; ++width) {
    for (const uint32_t examples : {1U, 5U, 2112U, 2113U, 100'003U, 4'000'000'000U}) {
      testing::context = std::to_string(examples) + " examples of width " + std::to_string(width);
      const Word2vecPlan plan = plan_word2vec(step_of(examples, 50'000, width), kH100);
      const int64_t per_block = int64_t{plan.examples_per_warp} * plan.warps_per_block;
      EXPECT(plan.warps_per_block >= 1 && plan.warps_per_block <= kWord2vecMaxWarps);
      EXPECT(plan.blocks * per_block >= examples && (plan.blocks - 1) * per_block < examples);
      EXPECT(plan.shared_bytes >= width * 3 * size_of(Dtype::kFloat32) * plan.warps_per_block);
      EXPECT(plan.shared_bytes <= kMaxDynamicSharedBytes);
      EXPECT(width % plan.vector == 0);
    }
  }
  testing::context.clear();
}

}  // namespace
}  // namespace gpuops::aggregates

int main() {
  using namespace gpuops::aggregates;
  test_thresholds();
  test_only_split_items_take_workspace();
  test_examples_in_flight();
  test_vectors_need_both_tables_aligned();
  test_every_word2vec_plan_is_sound();
  return gpuops::testing::finish();
}
