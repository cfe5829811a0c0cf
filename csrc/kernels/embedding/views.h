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

struct AccumulateArgs {
  TableView table;
  GradView grad;
  Ids ids;
  Update update;
  bool presorted = false;
  IndexView positions = {};  // for presorted ids; without data, id i has position i
  uint32_t grad_rows = 0;    // what the positions must stay below
};

}  // namespace gpuops::embedding
