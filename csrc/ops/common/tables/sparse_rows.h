#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/_sparse_coo_tensor_with_dims_and_tensors.h>
#include <ATen/ops/empty.h>

namespace gpuops {

// The parts of a table's sparse gradient, uninitialised.
struct SparseRows {
  SparseRows(int64_t count, int64_t width, const at::TensorOptions& options)
      : rows(at::empty({1, count}, options.dtype(at::kLong))),
        values(at::empty({count, width}, options)) {}

  // `rows` must be sorted and unique by now.
  [[nodiscard]] at::Tensor as_coalesced(int64_t num_rows, at::ScalarType dtype) const {
    return at::_sparse_coo_tensor_with_dims_and_tensors(
        /*sparse_dim=*/1, /*dense_dim=*/1, {num_rows, values.size(1)}, rows, values.to(dtype),
        values.options().dtype(dtype).layout(at::kSparse), /*is_coalesced=*/true);
  }

  at::Tensor rows;
  at::Tensor values;
};

}  // namespace gpuops
