// The embedding operators' arguments, as pointers and strides. The CPU code shares them.
#pragma once

#include <cstdint>

#include "kernels/common/dtype.h"
#include "kernels/common/strided_layout.h"

namespace gpuops::embedding {

// Rows and positions are 32-bit. The margin below 2^32 lets kernels step past the end of a list.
inline constexpr int64_t kMaxIdsOrRows = 4'000'000'000;

struct IndexView {
  const void* data = nullptr;
  Dtype dtype = Dtype::kInt64;
  StridedLayout layout;

  GPUOPS_HOST_DEVICE int64_t operator[](uint32_t position) const {
    const int64_t offset = layout.offset_of(position);
    return dtype == Dtype::kInt64 ? static_cast<const int64_t*>(data)[offset]
                                  : static_cast<const int32_t*>(data)[offset];
  }
};

// The ids of a call, and the table row that each of them means.
struct Ids {
  IndexView values;
  uint32_t count;
  uint32_t num_rows;
  bool is_shard = false;     // ids outside the table are skipped, not refused
  int64_t row_offset = 0;    // the id of row 0
  int64_t padding_idx = -1;  // a skipped id, or -1

  [[nodiscard]] GPUOPS_HOST_DEVICE bool in_table(int64_t id) const {
    return id >= row_offset && id - row_offset < num_rows;
  }

  // A skipped id gets num_rows, so that it sorts last.
  [[nodiscard]] GPUOPS_HOST_DEVICE uint32_t row_of(int64_t id) const {
    return in_table(id) && id != padding_idx ? static_cast<uint32_t>(id - row_offset) : num_rows;
  }

  [[nodiscard]] bool may_skip() const { return is_shard || padding_idx >= 0; }
};

// "Add the gradient at `position` to `row`". As a little-endian uint64 it sorts by row first.
struct alignas(8) Entry {
  uint32_t position;
  uint32_t row;
};

// One gradient row for each position.
struct GradView {
  const void* data;
  Dtype dtype;
  StridedLayout rows;
  int64_t column_stride;
};

struct TableView {
  void* data;
  Dtype dtype;
  uint32_t num_rows;
  int64_t width;
  int64_t row_stride;
  int64_t column_stride;
};

enum class Write : uint8_t {
  kOverwrite,  // the table is contiguous and uninitialised; rows that no id hits become zero
  kAdd,        // rows that no id hits are not touched
};

// How a row's finished sum reaches the table.
struct Update {
  Write write;
  bool divide_by_count = false;
  double alpha = 1.0;           // kAdd only
  const void* scale = nullptr;  // multiplies alpha; in the table's memory space
  Dtype scale_dtype = Dtype::kFloat32;
};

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
  GradView grad;  // of the table's dtype
  Ids ids;
  Bags bags;
  void* out;  // contiguous; zero for padding and for ids after the last bag
  Dtype out_dtype;
};

struct AccumulateArgs {
  TableView table;
  GradView grad;
  Ids ids;
  Update update;
  bool presorted = false;
  IndexView positions = {};    // for presorted ids; without data, id i has position i
  uint32_t grad_rows = 0;      // what the positions must stay below
  const Bags* bags = nullptr;  // if given, `grad` has a row for each bag and not each id
  // The table has no data yet. It will have one contiguous row for each row that is hit.
  bool is_sparse = false;
};

}  // namespace gpuops::embedding
