#pragma once

#include "kernels/common/numeric.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/launch.h"
#include "kernels/segments/run.cuh"

namespace gpuops::segments {

// Each entry brings one row as it is: an id's values, or a partial.
template <typename In>
struct Rows {
  using Element = In;

  RowsView values;
  const uint32_t* counts;

  struct alignas(16) Slot {
    const In* values;
    uint32_t row;
    uint32_t count;
  };

  __device__ bool holds_partials() const { return counts != nullptr; }

  __device__ Slot slot_of(Entry entry, int64_t index, uint32_t /*num_rows*/) const {
    return {static_cast<const In*>(values.data) + values.rows.offset_of(entry.position), entry.row,
            counts ? counts[index] : 1};
  }

  __device__ const In* values_of(const Slot& slot, int64_t column) const {
    return slot.values + column * values.column_stride;
  }

  template <typename Reducer, int kVector>
  __device__ void take(Run<Reducer, kVector>& run, const Slot& slot,
                       const Vector<In, kVector>& loaded, int64_t /*column*/) const {
#pragma unroll
    for (int k = 0; k < kVector; ++k)
      run.values[k] = Reducer::combine(run.values[k], widen(loaded[k]));
    run.count += slot.count;
  }
};

inline RowsView rows_of_partials(const Partials& partials, const TableView& table) {
  return {.data = partials.values,
          .dtype = accumulator_of(table.dtype),
          .rows = StridedLayout::linear(table.width),
          .column_stride = 1};
}

}  // namespace gpuops::segments
