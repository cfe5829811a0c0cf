#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/embedding_sparse_backward.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/where.h>

#include "gpuops/gpuops.h"
#include "ops/common/operator.h"
#include "ops/common/tables/checks.h"

namespace gpuops {

// The linear map that a call's ids and options define.
struct Selection {
  using SparseBackward = Operator<"_embedding_sparse_backward", decltype(ops::embedding_backward)>;

  const at::Tensor& indices;
  const c10::SymInt& num_rows;
  const OptionalId& padding_idx;
  bool scale_grad_by_freq;
  const OptionalId& row_offset;

  [[nodiscard]] at::Tensor scatter(const at::Tensor& grad, at::ScalarType dtype) const {
    return ops::embedding_backward(grad, indices, num_rows, padding_idx, scale_grad_by_freq, dtype,
                                   row_offset);
  }

  [[nodiscard]] at::Tensor scatter_coalesced(const at::Tensor& grad, at::ScalarType dtype) const {
    return SparseBackward::call(grad, indices, num_rows, padding_idx, scale_grad_by_freq, dtype,
                                row_offset);
  }

  void scatter_into(const at::Tensor& table, const at::Tensor& grad) const {
    ops::embedding_accumulate_(table, grad, indices, padding_idx, scale_grad_by_freq, 1.0,
                               std::nullopt, row_offset);
  }

  // Whether `test` holds for each of the map's tensors.
  [[nodiscard]] bool all_tensors(const auto& test) const { return test(indices); }

  // The transpose of scatter: a lookup that gives zeros for padding and divides by the counts.
  [[nodiscard]] at::Tensor gather(const at::Tensor& table) const {
    at::Tensor rows = look_up(table);
    if (padding_idx) rows = rows.masked_fill(ids().eq(*padding_idx).unsqueeze(-1), 0);
    return scale_grad_by_freq ? divided_by_counts(rows) : rows;
  }

  // ATen's uncoalesced gradient, which leaves out the ids that equal its own padding index.
  [[nodiscard]] at::Tensor scatter_uncoalesced(const at::Tensor& grad, at::ScalarType dtype) const {
    at::Tensor rows = ids();
    c10::SymInt skipped = padding_idx.value_or(-1);
    if (row_offset) {
      const at::Tensor is_padding = rows.eq(skipped);
      skipped = num_rows;
      rows = rows - *row_offset;
      rows = rows.masked_fill(is_padding | rows.lt(0) | rows.ge(num_rows), skipped);
    }
    at::Tensor values = grad.to(dtype);
    if (scale_grad_by_freq) values = divided_by_counts(values);
    // A traced gradient's size cannot depend on the ids. There a skipped id adds zeros to a row
    // that is listed anyway, since a sparse optimizer moves every listed row. If none is, it lists
    // row 0.
    const bool is_traced = values.key_set().has(c10::DispatchKey::Python);
    if (is_traced && (padding_idx || row_offset) && num_rows.maybe_as_int() != 0) {
      const at::Tensor is_skipped = rows.eq(skipped);
      const at::Tensor listed = rows.masked_fill(is_skipped, 0).flatten();
      rows = at::where(is_skipped, at::constant_pad_nd(listed, {1, 0}).amax(), rows);
      values = values.masked_fill(is_skipped.unsqueeze(-1), 0);
      skipped = -1;
    }
    return at::embedding_sparse_backward(values, rows, num_rows.guard_int(__FILE__, __LINE__),
                                         skipped.guard_int(__FILE__, __LINE__), false);
  }

  // As int64, since an int32 tensor would wrap a larger padding_idx or row_offset.
  [[nodiscard]] at::Tensor ids() const { return indices.to(at::kLong); }

  [[nodiscard]] at::Tensor look_up(const at::Tensor& table) const {
    return ops::embedding(table, indices, std::nullopt, false, false, row_offset);
  }

  [[nodiscard]] at::Tensor divided_by_counts(const at::Tensor& rows) const {
    const at::Tensor ones = at::ones_like(indices, at::kDouble);
    const at::Tensor counts = ops::embedding_backward(
        ones.unsqueeze(-1), indices, num_rows, std::nullopt, false, std::nullopt, row_offset);
    const at::ScalarType exact = c10::promoteTypes(rows.scalar_type(), at::kFloat);
    return (rows / look_up(counts).clamp_min(1).to(exact)).to(rows.scalar_type());
  }
};

}  // namespace gpuops
