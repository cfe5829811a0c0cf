#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "kernels/aggregates/plan.h"
#include "kernels/aggregates/tuning.h"
#include "support.h"

namespace gpuops::aggregates {
namespace {

constexpr Dtype kFloatingDtypes[] = {Dtype::kFloat16, Dtype::kBFloat16, Dtype::kFloat32,
                                     Dtype::kFloat64};

Product product_of(int64_t rows, int64_t depth, int64_t columns) {
  return {.rows = rows, .columns = columns, .depth = depth};
}

// tests/aggregates/test_thresholds.py runs the kernels on both sides of the same values.
TEST(AggregatesPlan, Thresholds) {
  EXPECT_EQ(kSmallBatchBytes, 2'000);
  EXPECT_EQ(kLargeBatchBytes, 32'000);
  EXPECT_EQ(sizeof(FlatPair), 32);
  EXPECT_EQ(sizeof(StridedPair), 304);
  EXPECT_EQ(sizeof(Product), 80);
  EXPECT_EQ(kBlockThreads * kPartialsPerThread, 2048);
  EXPECT_EQ(kTileDepth, 32);
  for (const Dtype dtype : kFloatingDtypes) {
    const int64_t tile = 16'384 / size_of(dtype);
    EXPECT_EQ(blocks_of({.size = 1}, dtype), 1);
    EXPECT_EQ(blocks_of({.size = tile}, dtype), 1);
    EXPECT_EQ(blocks_of({.size = tile + 1}, dtype), 2);
    EXPECT_EQ(blocks_of({.size = (tile << 22) + 1}, dtype), (1 << 22) + 1);
  }
  EXPECT_EQ(tiles_of(product_of(64, 1, 64), 64), 1);
  EXPECT_EQ(tiles_of(product_of(65, 1, 129), 64), 6);
  EXPECT_EQ(splits_of(product_of(1, 0, 1)), 1);
  EXPECT_EQ(splits_of(product_of(1, 2048, 1)), 1);
  EXPECT_EQ(splits_of(product_of(1, 2049, 1)), 2);

  EXPECT_TRUE(fills_gpu_alone(product_of(512, 64, 1024)));
  EXPECT_FALSE(fills_gpu_alone(product_of(512, 63, 1024)));
  EXPECT_TRUE(fills_gpu_alone(product_of(1, 4200, 8129)));
  EXPECT_FALSE(fills_gpu_alone(product_of(1, 4200, 8128)));
  EXPECT_FALSE(fills_gpu_alone(product_of(1 << 20, 0, 1 << 20)));
  EXPECT_FALSE(fills_gpu_alone(product_of(0, 1 << 20, 1 << 20)));
}

TEST(AggregatesPlan, OnlySplitItemsTakeWorkspace) {
  for (const Dtype dtype : kFloatingDtypes) {
    const int64_t tile = 16'384 / size_of(dtype);
    const int64_t partial_bytes = std::max(size_of(dtype), 4);
    Pairs pairs{.dtype = dtype, .flat = {{.size = 1}, {.size = tile}}};
    EXPECT_EQ(plan_dots(pairs).workspace_bytes, 0);
    pairs.flat.push_back({.size = tile + 1});
    pairs.strided.push_back({{.size = 3 * tile}});
    EXPECT_EQ(plan_dots(pairs).workspace_bytes, 5 * partial_bytes);

    std::vector<Product> products{product_of(100, 2048, 100), product_of(3, 0, 3)};
    EXPECT_EQ(plan_products(products, dtype, kH100).workspace_bytes, 0);
    products.push_back(product_of(5, 4097, 7));
    EXPECT_EQ(plan_products(products, dtype, kH100).workspace_bytes, partial_bytes * 3 * 5 * 7);
  }
}

TEST(AggregatesPlan, FewProductsGetLowTiles) {
  for (const auto& [count, rows] : {std::pair(1, 16), {66, 16}, {67, 32}, {132, 32}, {133, 64}}) {
    const std::vector products(count, product_of(64, 64, 64));
    EXPECT_EQ(plan_products(products, Dtype::kFloat32, kH100).tile_rows, rows);
  }
}

}  // namespace
}  // namespace gpuops::aggregates
