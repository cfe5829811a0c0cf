// Translates a call into the engine's terms, on either device.
#pragma once

#include "kernels/segments/problem.h"
#include "ops/common/results.h"
#include "ops/common/tables/checks.h"
#include "ops/common/tables/sparse_rows.h"
#include "ops/common/views.h"

namespace gpuops::segments {

inline Ids ids_of(const Walkable& indices, int64_t num_rows, const OptionalId& padding_idx,
                  const OptionalId& row_offset) {
  return {.values = index_view(indices),
          .count = static_cast<uint32_t>(indices.tensor.numel()),
          .num_rows = static_cast<uint32_t>(num_rows),
          .is_shard = row_offset.has_value(),
          .row_offset = row_offset ? row_offset->expect_int() : 0,
          .padding_idx = padding_idx ? padding_idx->expect_int() : -1};
}

inline Update addition(double alpha, const OptionalTensor& scale, bool divide_by_count) {
  return {.write = Write::kAdd,
          .divide_by_count = divide_by_count,
          .alpha = alpha,
          .scale = scale ? address_to_read(*scale) : nullptr,
          .scale_dtype = scale ? dtype_of(*scale) : Dtype::kFloat32};
}

// The kernels write their input's own type or float32. The rare other pairs meet in a common type.
inline at::Tensor summable_as(at::ScalarType dtype, const at::Tensor& input) {
  return dtype == at::kDouble ? input.to(dtype) : input;
}

// A new table, dense or sparse, that `run(job)` fills. `job` lacks its table. `Backend::read` gets
// a number from the device.
template <typename Backend>
at::Tensor new_table(at::Layout layout, at::ScalarType dtype, const at::Tensor& values, Job job,
                     const auto& run) {
  const int64_t num_rows = job.ids.num_rows;
  const int64_t width = values.size(-1);
  const at::ScalarType summed = c10::promoteTypes(values.scalar_type(), dtype);
  if (layout != at::kSparse) {
    const at::Tensor table = empty_beside(values, {num_rows, width}, summed);
    job.table = table_to_write(table);
    run(job);
    return summed == dtype ? table : table.to(dtype);
  }
  const at::TensorOptions options = values.options().dtype(summed);
  SparseRows hit(0, width, options);
  const AllocateRows allocate = [&](const uint32_t* count) {
    hit = SparseRows(Backend::read(count), width, options);
    return DistinctRows{table_to_write(hit.values), hit.rows.mutable_data_ptr<int64_t>()};
  };
  job.table = {nullptr, dtype_of(hit.values), job.ids.num_rows, width, width, 1};
  job.allocate_rows = &allocate;
  run(job);
  return hit.as_coalesced(num_rows, dtype);
}

}  // namespace gpuops::segments
