// The embedding operators as callers see them: schemas and C++ functions.

#include <string>

#include "ops/embedding/operators.h"

namespace gpuops::embedding {

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(
      m,
      "embedding(Tensor weight, Tensor indices, SymInt? padding_idx=None, *, "
      "bool scale_grad_by_freq=False, bool sparse=False, SymInt? row_offset=None) -> Tensor");
  const std::string backward_signature =
      "(Tensor grad, Tensor indices, SymInt num_rows, SymInt? padding_idx=None, *, "
      "bool scale_grad_by_freq=False, ScalarType? dtype=None, SymInt? row_offset=None) -> Tensor";
  define_operator(m, Backward::name + backward_signature);
  // Its result's size depends on the ids' values, so it is never traced.
  define_operator(m, SparseBackward::name + backward_signature);
  define_operator(m,
                  "embedding_accumulate_(Tensor(a!) table, Tensor grad, Tensor indices, "
                  "SymInt? padding_idx=None, *, bool scale_grad_by_freq=False, float alpha=1.0, "
                  "Tensor? scale=None, SymInt? row_offset=None) -> ()");
  define_operator(
      m,
      "embedding_accumulate_sorted_(Tensor(a!) table, Tensor grad, Tensor sorted_indices, "
      "Tensor? positions=None, *, float alpha=1.0, Tensor? scale=None) -> ()");
}

}  // namespace gpuops::embedding

namespace gpuops::ops {

using namespace gpuops::embedding;

at::Tensor embedding(const at::Tensor& weight, const at::Tensor& indices, OptionalId padding_idx,
                     bool scale_grad_by_freq, bool sparse, OptionalId row_offset) {
  return Embedding::call(weight, indices, padding_idx, scale_grad_by_freq, sparse, row_offset);
}

at::Tensor embedding_backward(const at::Tensor& grad, const at::Tensor& indices,
                              c10::SymInt num_rows, OptionalId padding_idx, bool scale_grad_by_freq,
                              std::optional<at::ScalarType> dtype, OptionalId row_offset) {
  return Backward::call(grad, indices, num_rows, padding_idx, scale_grad_by_freq, dtype,
                        row_offset);
}

void embedding_accumulate_(const at::Tensor& table, const at::Tensor& grad,
                           const at::Tensor& indices, OptionalId padding_idx,
                           bool scale_grad_by_freq, double alpha, const OptionalTensor& scale,
                           OptionalId row_offset) {
  Accumulate::call(table, grad, indices, padding_idx, scale_grad_by_freq, alpha, scale, row_offset);
}

void embedding_accumulate_sorted_(const at::Tensor& table, const at::Tensor& grad,
                                  const at::Tensor& sorted_indices, const OptionalTensor& positions,
                                  double alpha, const OptionalTensor& scale) {
  AccumulateSorted::call(table, grad, sorted_indices, positions, alpha, scale);
}

}  // namespace gpuops::ops
