// Bags, as pointers and strides. The CPU code shares them.
#pragma once

#include <span>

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
  int64_t out_gap = 0;     // elements between two rows of `out`, on the CPU
};

// One of several lookups whose results lie side by side.
struct Feature {
  TableView table;
  int64_t first_column;  // of the result
  BagMode mode;
};

// The bags of feature 0 for the whole batch, then feature 1's. Without offsets, a feature's ids and
// weights begin that many strides after those of the feature before. All lists are evenly spaced.
struct FeatureBags {
  uint32_t batch;
  Ids ids;  // its number of rows is each feature's own
  Bags bags;
  int64_t ids_stride = 0;
  int64_t weights_stride = 0;
};

struct PoolFeaturesArgs {
  std::span<const Feature> features;  // of one dtype; all in max mode, or none
  FeatureBags input;
  void* out;  // contiguous, with a row for each of the batch
  int64_t out_width;
  int32_t* max_positions = nullptr;
};

// Where the ids of a feature go in a stack of tables, and where its gradient lies in a row.
struct StackedFeature {
  int64_t first_key;  // negative for a feature that is left out
  int64_t place;
  uint32_t num_rows;
  BagMode mode;
};

// Lists each id, for the gradients and the optimizers. One that adds nothing gets `skipped_key`.
struct StackArgs {
  std::span<const StackedFeature> features;
  FeatureBags input;
  Dtype weights_dtype;
  int64_t row_stride;  // of the gradient
  int32_t skipped_key;
  int32_t* keys;
  int64_t* places;  // of the gradient of the id's bag
  void* shares;     // of that gradient; null if all are 1
  Dtype shares_dtype;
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

// The same for several features. `out` has the accumulator type, and an element for each position.
struct FeatureDotsArgs {
  std::span<const Feature> features;
  FeatureBags input;
  RowsView grad;
  void* out;
};

// Where the id at a position lies. Without offsets, positions go feature by feature.
struct Member {
  uint32_t feature;
  uint32_t bag;  // in the batch
  int64_t id_offset;
  int64_t weight_offset;

  GPUOPS_HOST_DEVICE Member(const FeatureBags& input, uint32_t position, uint32_t bag_of_all)
      : feature(bag_of_all / input.batch), bag(bag_of_all - feature * input.batch) {
    const int64_t along = input.bags.offsets.data != nullptr ? position : bag;
    id_offset = feature * input.ids_stride + along * input.ids.values.layout.dims[0].stride;
    weight_offset =
        feature * input.weights_stride + along * input.bags.weights_layout.dims[0].stride;
  }

  [[nodiscard]] GPUOPS_HOST_DEVICE int64_t id_in(const IndexView& ids) const {
    return ids.dtype == Dtype::kInt64 ? static_cast<const int64_t*>(ids.data)[id_offset]
                                      : static_cast<const int32_t*>(ids.data)[id_offset];
  }
};

}  // namespace gpuops::bags
