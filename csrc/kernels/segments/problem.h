// The engine for everything indexed. It brings equal ids together, reduces the values of each run
// of them, and writes one row of a table for each run. The CPU's engine shares these terms.
#pragma once

#include <functional>

#include "kernels/common/rows.h"

namespace gpuops::segments {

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

// "The value at `position` goes to `row`". As a little-endian uint64 it sorts by row first.
struct alignas(8) Entry {
  uint32_t position;
  uint32_t row;
};

// Sorted entries, and where each row's run begins. Entries with a row of num_rows are skipped.
struct Groups {
  Entry* entries;
  uint32_t* offsets;  // num_rows + 1 of them
  uint32_t count;
  uint32_t num_rows;
};

enum class Write : uint8_t {
  kOverwrite,  // the table is contiguous and uninitialised; rows that no id hits become zero
  kAdd,        // rows that no id hits are not touched
};

// How a row's result reaches the table.
struct Update {
  Write write;
  bool divide_by_count = false;
  double alpha = 1.0;           // kAdd only
  const void* scale = nullptr;  // multiplies alpha; in the table's memory space
  Dtype scale_dtype = Dtype::kFloat32;
};

// A table with one contiguous row for each id that occurs, and the list of those ids.
struct DistinctRows {
  TableView table;
  int64_t* ids;
};
// Gets the address of their number, in the memory of the job's device.
using AllocateRows = std::function<DistinctRows(const uint32_t* count)>;

struct Job {
  TableView table;
  RowsView values;
  Ids ids;
  Update update;
  bool presorted = false;
  IndexView positions = {};  // for presorted ids; without data, id i has position i
  uint32_t value_rows = 0;   // what the positions must stay below
  // If given, `table` has no data, and the results go to what this returns. It may not be called
  // if there are none.
  const AllocateRows* allocate_rows = nullptr;
};

}  // namespace gpuops::segments
