// The lookup and the dense backward are linear, and each is the other's transpose. That gives both
// their derivatives, in both modes and to any order.

#include "ops/common/autograd.h"

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

#include "ops/common/tables/gradient.h"
#include "ops/common/tables/selection.h"
#include "ops/embedding/operators.h"

namespace gpuops::embedding {
namespace {

// PyTorch differentiates a lookup's gradient, in reverse, as if it had not been divided by the
// counts. So the history comes from an undivided gradient whose value is zero.
at::Tensor scaled_gradient_with_history(const Selection& selection, const at::Tensor& grad,
                                        at::ScalarType dtype) {
  const auto [value, constant] = [&] {
    const at::NoGradGuard no_history;
    return std::pair(selection.scatter(grad, dtype), grad.clone());
  }();
  Selection undivided = selection;
  undivided.scale_grad_by_freq = false;
  return value + undivided.scatter((grad - constant).nan_to_num(), dtype);
}

variable_list embedding_formula(const Upstream& upstream, const at::Tensor& indices,
                                const c10::SymInt& num_rows, const OptionalId& padding_idx,
                                bool scale_grad_by_freq, const OptionalId& row_offset, bool sparse,
                                at::ScalarType dtype) {
  const Selection selection{indices, num_rows, padding_idx, scale_grad_by_freq, row_offset};
  if (scale_grad_by_freq && !sparse && c10::GradMode::is_enabled()) {
    return {scaled_gradient_with_history(selection, upstream.grads[0], dtype)};
  }
  return {table_gradient(upstream, selection, sparse, dtype)};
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
  at::Tensor out = below_autograd<Embedding>(keys, weight, indices, padding_idx, scale_grad_by_freq,
                                             sparse, row_offset);
  const c10::SymInt num_rows = weight.sym_size(0);
  if (needs_backward(weight)) {
    record_backward<embedding_formula, TableNode>(
        "GpuopsEmbeddingBackward", {weight}, {out}, indices, num_rows, padding_idx,
        scale_grad_by_freq, row_offset, sparse, gradient_dtype_of(weight));
  }
  if (const at::Tensor& tangent = tangent_of(weight); tangent.defined()) {
    const Selection selection{indices, num_rows, padding_idx, scale_grad_by_freq, row_offset};
    set_tangent(out, selection.look_up(tangent));
  }
  return out;
}

at::Tensor backward_autograd(c10::DispatchKeySet keys, const at::Tensor& grad,
                             const at::Tensor& indices, c10::SymInt num_rows,
                             OptionalId padding_idx, bool scale_grad_by_freq,
                             std::optional<at::ScalarType> dtype, OptionalId row_offset) {
  at::Tensor out = below_autograd<Backward>(keys, grad, indices, num_rows, padding_idx,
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
  m.impl(Embedding::name, embedding_autograd);
  m.impl(Backward::name, backward_autograd);
  m.impl(SparseBackward::name, torch::autograd::autogradNotImplementedFallback());
}

}  // namespace gpuops::embedding
