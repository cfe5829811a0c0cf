#include "kernels/aggregates/plan.h"

#include <algorithm>

#include "kernels/aggregates/tuning.h"
#include "kernels/common/alignment.h"

namespace gpuops::aggregates {

int64_t blocks_of(const FlatPair& pair, Dtype dtype) {
  return ceil_div(pair.size, int64_t{kBlockThreads} * kVectorsPerThread * vector_capacity(dtype));
}

int64_t dot_partials_of(const FlatPair& pair, Dtype dtype) {
  const int64_t blocks = blocks_of(pair, dtype);
  return blocks > 1 ? blocks : 0;
}

Plan plan_dots(const Pairs& pairs) {
  int64_t partials = 0;
  for (const FlatPair& pair : pairs.flat) partials += dot_partials_of(pair, pairs.dtype);
  for (const FlatPair& pair : pairs.strided) partials += dot_partials_of(pair, pairs.dtype);
  return {"dot", &pairs, {}, partials * size_of(accumulator_of(pairs.dtype))};
}

int64_t tiles_of(const Product& product, int tile_rows) {
  return ceil_div(product.rows, tile_rows) * ceil_div(product.columns, kTileWidth);
}

int64_t splits_of(const Product& product) {
  return std::max<int64_t>(ceil_div(product.depth, kMaxRunDepth), 1);
}

int64_t product_partials_of(const Product& product) {
  const int64_t splits = splits_of(product);
  return splits > 1 ? splits * product.rows * product.columns : 0;
}

Plan plan_products(std::span<const Product> products, Dtype dtype, const DeviceLimits& limits) {
  int64_t partials = 0;
  int64_t blocks = 0;
  for (const Product& product : products) {
    partials += product_partials_of(product);
    blocks += tiles_of(product, kTileWidth) * splits_of(product);
  }
  int tile_rows = kTileWidth;
  for (; tile_rows > kMinTileRows && blocks <= limits.sm_count; blocks *= 2) tile_rows /= 2;
  return {"mm", nullptr, products, partials * size_of(accumulator_of(dtype)), tile_rows};
}

bool fills_gpu_alone(const Product& product) {
  return tiles_of(product, kTileWidth) >= kMinCublasTiles &&
         product.depth >= ceil_div(kMinCublasMultiplies, product.rows * product.columns);
}

PlanSummary summarize(const Plan& plan) {
  int64_t items = std::ssize(plan.products);
  int64_t blocks = 0;
  for (const Product& product : plan.products)
    blocks += tiles_of(product, plan.tile_rows) * splits_of(product);
  if (const Pairs* pairs = plan.pairs) {
    items = std::ssize(pairs->flat) + std::ssize(pairs->strided);
    for (const FlatPair& pair : pairs->flat) blocks += blocks_of(pair, pairs->dtype);
    for (const FlatPair& pair : pairs->strided) blocks += blocks_of(pair, pairs->dtype);
  }
  return {"aggregate", plan.kind, {blocks}, {{"items", items}}};
}

}  // namespace gpuops::aggregates
