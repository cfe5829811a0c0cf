// Reads, checks and sorts ids on the CPU.
#pragma once

#include <vector>

#include "kernels/segments/problem.h"

namespace gpuops::segments {

using Entries = std::vector<Entry>;

[[noreturn]] void refuse_id(const char* op, const char* name, const Ids& ids, uint32_t position);

// The row of the id at `position`. Raises IndexError for an id outside the table.
inline uint32_t checked_row(const char* op, const char* name, const Ids& ids, uint32_t position) {
  const int64_t id = ids.values[position];
  if (!ids.is_shard && !ids.in_table(id)) refuse_id(op, name, ids, position);
  return ids.row_of(id);
}

// The entries that have something to add, by row and then position. Raises for any bad value.
Entries sorted_entries(const char* op, const Job& job);

}  // namespace gpuops::segments
