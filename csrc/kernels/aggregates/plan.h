// How each item is cut into blocks. It depends on the item alone, and so do its result's bits.
// Pure host code.
#pragma once

#include <span>

#include "kernels/aggregates/items.h"

namespace gpuops::aggregates {

int64_t blocks_of(const FlatPair& pair, Dtype dtype);

// An item of one block has none.
int64_t dot_partials_of(const FlatPair& pair, Dtype dtype);
int64_t dot_workspace_bytes(const Pairs& pairs);

int64_t tiles_of(const Product& product);
int64_t splits_of(const Product& product);
int64_t product_partials_of(const Product& product);
int64_t product_workspace_bytes(std::span<const Product> products, Dtype dtype);

// Whether the binding should leave this item to cuBLAS.
bool fills_gpu_alone(const Product& product);

}  // namespace gpuops::aggregates
