// The lookup and the dense backward are linear, and each is the other's transpose. That gives both
// their derivatives, in both modes and to any order.

#include "ops/common/autograd.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/embedding_sparse_backward.h>
#include <ATen/ops/ones_like.h>
#include <torch/library.h>

#include "ops/common/checks.h"
#include "ops/common/in_place.h"
#include "ops/embedding/operators.h"
#include "ops/embedding/types.h"

namespace gpuops::embedding {
namespace {

// The linear map that a call's ids and options define.
struct Selection {
  const at::Tensor& indices;
  const c10::SymInt& num_rows;
  const OptionalId& padding_idx;
  bool scale_grad_by_freq;
  const OptionalId& row_offset;

  [[nodiscard]] at::Tensor scatter(const at::Tensor& grad, at::ScalarType dtype) const {
    return backward_op().call(grad, indices, num_rows, padding_idx, scale_grad_by_freq, dtype,
                              row_offset);
  }

  // The transpose of scatter: a lookup that gives zeros for padding and divides by the counts.
  [[nodiscard]] at::Tensor gather(const at::Tensor& table) const {
    at::Tensor rows = look_up(table);
    if (padding_idx) rows = rows.masked_fill(ids().eq(*padding_idx).unsqueeze(-1), 0);
    return scale_grad_by_freq ? divided_by_counts(rows) : rows;
  }

  // ATen's uncoalesced gradient, which leaves out the ids that equal its own padding index.
  [[nodiscard]] at::Tensor scatter_sparse(const at::Tensor& grad, at::ScalarType dtype) const {
    at::Tensor rows = ids();
    c10::SymInt skipped = padding_idx.value_or(-1);
    if (row_offset) {
      const at::Tensor is_padding = rows.eq(skipped);
      skipped = num_rows;
      rows = rows - *row_offset;
      rows = rows.masked_fill(is_padding | rows.lt(0) | rows.ge(num_rows), skipped);
    }
    const at::Tensor values = grad.to(dtype);
    return at::embedding_sparse_backward(scale_grad_by_freq ? divided_by_counts(values) : values,
                                         rows, num_rows.guard_int(__FILE__, __LINE__),
                                         skipped.guard_int(__FILE__, __LINE__), false);
  }

  // As int64, since an int32 tensor would wrap a larger padding_idx or row_offset.
  [[nodiscard]] at::Tensor ids() const { return indices.to(at::kLong); }

  [[nodiscard]] at::Tensor look_up(const at::Tensor& table) const {
    return embedding_op().call(table, indices, std::nullopt, false, false, row_offset);
  }

  [[nodiscard]] at::Tensor divided_by_counts(const at::Tensor& rows) const {
    const at::Tensor ones = at::ones_like(indices, at::kDouble);
    const at::Tensor counts = backward_op().call(ones.unsqueeze(-1), indices, num_rows,
                                                 std::nullopt, false, std::nullopt, row_offset);
    const at::ScalarType exact = c10::promoteTypes(rows.scalar_type(), at::kFloat);
    return (rows / look_up(counts).clamp_min(1).to(exact)).to(rows.scalar_type());
  }
};

// A leaf may ask for its gradient in a wider type than its own, and then gets the sum unrounded.
at::ScalarType gradient_dtype_of(const at::Tensor& weight) {
  const auto wanted = weight.is_leaf() ? weight.grad_dtype() : std::nullopt;
  return wanted && is_supported_float(*wanted) ? *wanted : weight.scalar_type();
}

variable_list embedding_formula(const Upstream& upstream, const at::Tensor& indices,
                                const c10::SymInt& num_rows, const OptionalId& padding_idx,
                                bool scale_grad_by_freq, const OptionalId& row_offset, bool sparse,
                                at::ScalarType dtype) {
  const Selection selection{indices, num_rows, padding_idx, scale_grad_by_freq, row_offset};
  const at::Tensor& grad = upstream.grads[0];
  return {sparse ? selection.scatter_sparse(grad, dtype) : selection.scatter(grad, dtype)};
}

variable_list backward_formula(const Upstream& upstream, const at::Tensor& indices,
                               const c10::SymInt& num_rows, const OptionalId& padding_idx,
                               bool scale_grad_by_freq, const OptionalId& row_offset) {
  const Selection selection{indices, num_rows, padding_idx, scale_grad_by_freq, row_offset};
  return {selection.gather(upstream.grads[0])};
}

at::Tensor embedding_autograd(c10::DispatchKeySet keys, const at::Tensor& weight,
                              const at::Tensor& indices, OptionalId padding_idx,
                              bool scale_grad_by_freq, bool sparse, OptionalId row_offset) {
  at::Tensor out = below_autograd(embedding_op(), keys, weight, indices, padding_idx,
                                  scale_grad_by_freq, sparse, row_offset);
  const c10::SymInt num_rows = weight.sym_size(0);
  if (needs_backward(weight)) {
    record_backward<embedding_formula>("GpuopsEmbeddingBackward", {weight}, {out}, indices,
                                       num_rows, padding_idx, scale_grad_by_freq, row_offset,
                                       sparse, gradient_dtype_of(weight));
  }
  if (const at::Tensor& tangent = tangent_of(weight); tangent.defined()) {
    const Selection selection{indices, num_rows, padding_idx, scale_grad_by_freq, row_offset};
    set_tangent(out, selection.gather(tangent));
  }
  return out;
}

at::Tensor backward_autograd(c10::DispatchKeySet keys, const at::Tensor& grad,
                             const at::Tensor& indices, c10::SymInt num_rows,
                             OptionalId padding_idx, bool scale_grad_by_freq,
                             std::optional<at::ScalarType> dtype, OptionalId row_offset) {
  at::Tensor out = below_autograd(backward_op(), keys, grad, indices, num_rows, padding_idx,
                                  scale_grad_by_freq, dtype, row_offset);
  if (needs_backward(grad)) {
    record_backward<backward_formula>("GpuopsEmbeddingBackwardBackward", {grad}, {out}, indices,
                                      num_rows, padding_idx, scale_grad_by_freq, row_offset);
  }
  if (const at::Tensor& tangent = tangent_of(grad); tangent.defined()) {
    const Selection selection{indices, num_rows, padding_idx, scale_grad_by_freq, row_offset};
    set_tangent(out, selection.scatter(tangent, out.scalar_type()));
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl("embedding", embedding_autograd);
  m.impl("embedding_backward", backward_autograd);
  m.impl("embedding_accumulate_", refuse_gradients());
  m.impl("embedding_accumulate_sorted_", refuse_gradients());
}

TORCH_LIBRARY_IMPL(gpuops, ADInplaceOrView, m) {
  m.impl("embedding_accumulate_", bump_versions());
  m.impl("embedding_accumulate_sorted_", bump_versions());
}

}  // namespace gpuops::embedding
