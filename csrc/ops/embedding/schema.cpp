// The embedding operators as callers see them: schemas, results' shapes (Meta) and C++ functions.

#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <string>

#include "gpuops/gpuops.h"
#include "ops/common/define_operator.h"
#include "ops/embedding/checks.h"
#include "ops/embedding/operators.h"

namespace gpuops::embedding {
namespace {

at::Tensor embedding_meta(const at::Tensor& weight, const at::Tensor& indices,
                          OptionalId padding_idx, bool /*scale_grad_by_freq*/, bool /*sparse*/,
                          OptionalId row_offset) {
  check_embedding(weight, indices, padding_idx, row_offset);
  std::vector<c10::SymInt> shape = indices.sym_sizes().vec();
  shape.push_back(weight.sym_size(1));
  return at::empty_symint(shape, weight.options());
}

at::Tensor backward_meta(const at::Tensor& grad, const at::Tensor& indices, c10::SymInt num_rows,
                         OptionalId padding_idx, bool /*scale_grad_by_freq*/,
                         std::optional<at::ScalarType> dtype, OptionalId row_offset) {
  check_backward(grad, indices, num_rows, padding_idx, dtype, row_offset);
  return at::empty_symint({std::move(num_rows), grad.sym_size(-1)},
                          grad.options().dtype(dtype.value_or(grad.scalar_type())));
}

void accumulate_meta(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                     OptionalId padding_idx, bool /*scale_grad_by_freq*/, double /*alpha*/,
                     const OptionalTensor& scale, OptionalId row_offset) {
  check_accumulate(table, grad, indices, padding_idx, scale, row_offset);
}

void accumulate_sorted_meta(const at::Tensor& table, const at::Tensor& grad,
                            const at::Tensor& sorted_indices, const OptionalTensor& positions,
                            double /*alpha*/, const OptionalTensor& scale) {
  check_accumulate_sorted(table, grad, sorted_indices, positions, scale);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(
      m,
      "embedding(Tensor weight, Tensor indices, SymInt? padding_idx=None, *, "
      "bool scale_grad_by_freq=False, bool sparse=False, SymInt? row_offset=None) -> Tensor");
  const std::string backward_signature =
      "(Tensor grad, Tensor indices, SymInt num_rows, SymInt? padding_idx=None, *, "
      "bool scale_grad_by_freq=False, ScalarType? dtype=None, SymInt? row_offset=None) -> Tensor";
  define_operator(m, kBackward + backward_signature);
  // Its result's size depends on the ids' values, so it has no Meta kernel and is never traced.
  define_operator(m, kSparseBackward + backward_signature);
  define_operator(m,
                  "embedding_accumulate_(Tensor(a!) table, Tensor grad, Tensor indices, "
                  "SymInt? padding_idx=None, *, bool scale_grad_by_freq=False, float alpha=1.0, "
                  "Tensor? scale=None, SymInt? row_offset=None) -> ()");
  define_operator(
      m,
      "embedding_accumulate_sorted_(Tensor(a!) table, Tensor grad, Tensor sorted_indices, "
      "Tensor? positions=None, *, float alpha=1.0, Tensor? scale=None) -> ()");
  // These work on autograd's nodes, and appear in no graph: see table_node.h.
  m.def("_accumulate_into(Tensor output, Tensor? main_grad) -> bool");
  m.def("_is_accumulating(Tensor weight) -> bool");
  m.def("_set_gradient_dtype(Tensor weight, ScalarType dtype) -> ()");
}

TORCH_LIBRARY_IMPL(gpuops, Meta, m) {
  m.impl("embedding", embedding_meta);
  m.impl("embedding_backward", backward_meta);
  m.impl("embedding_accumulate_", accumulate_meta);
  m.impl("embedding_accumulate_sorted_", accumulate_sorted_meta);
}

}  // namespace gpuops::embedding

namespace gpuops::ops {

using namespace gpuops::embedding;

at::Tensor embedding(const at::Tensor& weight, const at::Tensor& indices, OptionalId padding_idx,
                     bool scale_grad_by_freq, bool sparse, OptionalId row_offset) {
  return embedding_op().call(weight, indices, padding_idx, scale_grad_by_freq, sparse, row_offset);
}

at::Tensor embedding_backward(const at::Tensor& grad, const at::Tensor& indices,
                              c10::SymInt num_rows, OptionalId padding_idx, bool scale_grad_by_freq,
                              std::optional<at::ScalarType> dtype, OptionalId row_offset) {
  return backward_op().call(grad, indices, num_rows, padding_idx, scale_grad_by_freq, dtype,
                            row_offset);
}

void embedding_accumulate_(const at::Tensor& table, const at::Tensor& grad,
                           const at::Tensor& indices, OptionalId padding_idx,
                           bool scale_grad_by_freq, double alpha, const OptionalTensor& scale,
                           OptionalId row_offset) {
  static const auto handle =
      find_operator<decltype(embedding_accumulate_)>("gpuops::embedding_accumulate_");
  handle.call(table, grad, indices, padding_idx, scale_grad_by_freq, alpha, scale, row_offset);
}

void embedding_accumulate_sorted_(const at::Tensor& table, const at::Tensor& grad,
                                  const at::Tensor& sorted_indices, const OptionalTensor& positions,
                                  double alpha, const OptionalTensor& scale) {
  static const auto handle =
      find_operator<decltype(embedding_accumulate_sorted_)>("gpuops::embedding_accumulate_sorted_");
  handle.call(table, grad, sorted_indices, positions, alpha, scale);
}

}  // namespace gpuops::ops
