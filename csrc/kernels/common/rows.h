// Tables, rows of values and lists of ids, as pointers and strides. The CPU code shares them.
#pragma once

#include <cstdint>

#include "kernels/common/alignment.h"

namespace gpuops {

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

// One row of values for each position.
struct RowsView {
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

// The most elements that one aligned load can take.
inline int vector_limit(const TableView& table) {
  return Alignment(table.data, table.dtype)
      .along(table.width, table.column_stride)
      .stepping(table.row_stride)
      .elements();
}

inline int vector_limit(const RowsView& view, int64_t width) {
  return Alignment(view.data, view.dtype)
      .along(width, view.column_stride)
      .stepping(view.rows)
      .elements();
}

}  // namespace gpuops
