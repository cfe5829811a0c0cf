#pragma once

#include "kernels/common/device_assert.cuh"
#include "kernels/common/offsets.cuh"
#include "kernels/segments/problem.h"

namespace gpuops::segments {

__device__ inline void assert_in_table(bool is_in_table) {
  GPUOPS_DEVICE_ASSERT(
      is_in_table, "an index is negative, or is not below the number of rows that it selects from");
}

// The rows of the ids at first, first + step, ..., with all their loads in flight at once.
// Positions from `end` on are not read, and count as skipped.
// Where several blocks read the same ids, one that `reports` a bad id is enough.
template <int kCount>
__device__ void read_rows(const Ids& ids, uint32_t first, uint32_t step, uint32_t end,
                          uint32_t (&rows)[kCount], bool reports = true) {
  int64_t offsets[kCount];
  offsets_of(ids.values.layout, first, step, offsets);

  int64_t values[kCount];
  const auto load_all = [&](const auto* data) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = first + i * step < end ? data[offsets[i]] : 0;
  };
  if (ids.values.dtype == Dtype::kInt64) {
    load_all(static_cast<const int64_t*>(ids.values.data));
  } else {
    load_all(static_cast<const int32_t*>(ids.values.data));
  }

  bool all_in_table = true;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const bool present = first + i * step < end;
    all_in_table &= !present || ids.in_table(values[i]);
    rows[i] = present ? ids.row_of(values[i]) : ids.num_rows;
  }
  assert_in_table(all_in_table || ids.is_shard || !reports);
}

}  // namespace gpuops::segments
