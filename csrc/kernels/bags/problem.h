// Bags, as pointers and strides. The CPU code shares them.
#pragma once

#include "kernels/segments/problem.h"

namespace gpuops::bags {

using segments::Ids;

enum class BagMode : uint8_t { kSum, kMean, kMax };

// Max mode reports positions as int32.
inline constexpr int64_t kMaxIdsInMaxMode = INT32_MAX;

// How a call's flattened ids form bags, and how each bag is pooled.
struct Bags {
  BagMode mode;
  uint32_t count;
  uint32_t length = 0;               // of every bag, where `offsets` has no data
  IndexView offsets = {};            // where each bag begins
  bool has_last_offset = false;      // else the last bag ends with the ids
  const void* weights = nullptr;     // kSum only: one for each id
  bool has_float32_weights = false;  // else they have the type of the pooled rows
  StridedLayout weights_layout = {};
  // For the gradient of kMax: the position that won each column of each bag, or -1.
  // Contiguous, and aligned to 16 bytes.
  const int32_t* max_positions = nullptr;

  // Ids after the last bag are ignored, whatever their values.
  [[nodiscard]] bool may_leave_ids() const { return has_last_offset || count == 0; }
};

struct PoolArgs {
  TableView table;
  Ids ids;  // padding is left out of its bag
  Bags bags;
  void* out;               // contiguous, with a row for each bag
  int32_t* max_positions;  // likewise; kMax only
};

// The gradient of per-sample weights: each id's table row times its bag's row of `grad`.
struct BagDotsArgs {
  TableView table;
  RowsView grad;  // of the table's dtype
  Ids ids;
  Bags bags;
  void* out;  // contiguous; zero for padding and for ids after the last bag
  Dtype out_dtype;
};

}  // namespace gpuops::bags
