// How each item is cut into blocks. Its result's bits depend on the item alone.
// Pure host code.
#pragma once

#include <span>

#include "kernels/aggregates/problem.h"
#include "kernels/common/device_limits.h"
#include "kernels/common/plan_summary.h"

namespace gpuops::aggregates {

int64_t blocks_of(const FlatPair& pair, Dtype dtype);

// An item of one block has none.
int64_t dot_partials_of(const FlatPair& pair, Dtype dtype);

int64_t tiles_of(const Product& product, int tile_rows);
int64_t splits_of(const Product& product);
int64_t product_partials_of(const Product& product);

// Whether the binding should leave this item to cuBLAS.
bool fills_gpu_alone(const Product& product);

// The items of one dtype. They must outlive their plan.
struct Plan {
  std::string_view kind;
  const Pairs* pairs = nullptr;
  std::span<const Product> products;
  int64_t workspace_bytes = 0;
  int tile_rows = 0;  // of the products; it decides no bits
};

Plan plan_dots(const Pairs& pairs);
inline Plan plan_axpys(const Pairs& pairs) { return {"axpy", &pairs}; }
Plan plan_products(std::span<const Product> products, Dtype dtype, const DeviceLimits& limits);
PlanSummary summarize(const Plan& plan);

}  // namespace gpuops::aggregates
