// The bag operators as callers see them: schemas and C++ functions. None has an autocast kernel,
// since PyTorch's embedding_bag has none.

#include <string>

#include "ops/bags/operators.h"

namespace gpuops::bags {

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(
      m,
      "embedding_bag(Tensor weight, Tensor indices, Tensor? offsets=None, str mode='mean', *, "
      "Tensor? per_sample_weights=None, bool include_last_offset=False, SymInt? padding_idx=None, "
      "bool scale_grad_by_freq=False, bool sparse=False) -> Tensor");
  define_operator(m,
                  "embedding_bag_max(Tensor weight, Tensor indices, Tensor? offsets=None, *, "
                  "bool include_last_offset=False, SymInt? padding_idx=None) -> "
                  "(Tensor values, Tensor max_positions)");
  const std::string backward_signature =
      "(Tensor grad, Tensor indices, Tensor? offsets, SymInt num_rows, str mode='mean', *, "
      "Tensor? per_sample_weights=None, bool include_last_offset=False, SymInt? padding_idx=None, "
      "bool scale_grad_by_freq=False, ScalarType? dtype=None, Tensor? max_positions=None) -> "
      "Tensor";
  define_operator(m, Backward::name + backward_signature);
  // Its result's size depends on the ids' values, so it is never traced.
  define_operator(m, SparseBackward::name + backward_signature);
  // `pooling` must not be renamed `mode`: see docs/bags.md.
  define_operator(
      m,
      "embedding_bag_accumulate_(Tensor(a!) table, Tensor grad, Tensor indices, "
      "Tensor? offsets=None, str pooling='mean', *, Tensor? per_sample_weights=None, "
      "bool include_last_offset=False, SymInt? padding_idx=None, bool scale_grad_by_freq=False, "
      "float alpha=1.0, Tensor? scale=None, Tensor? max_positions=None) -> ()");
  // The gradient of per_sample_weights. With `unrounded`, half types give float32.
  define_operator(
      m,
      "_embedding_bag_dots(Tensor grad, Tensor weight, Tensor indices, Tensor? offsets, "
      "bool include_last_offset, SymInt? padding_idx, bool unrounded=False) -> Tensor");

  // Feature f looks up `tables[features[f]]`, and takes the mean if that table's `means` is 1.
  define_operator(m,
                  "_pool_tables(Tensor[] tables, Tensor indices, Tensor? offsets, int[] features, "
                  "int[] means, Tensor? per_sample_weights) -> Tensor");
  // The lists have an element for each feature. An id's key is its feature's first key plus the id,
  // or `skipped_key` if that is negative. Its place is its bag's row times `row_stride`, plus its
  // feature's place. The shares have `dtype`, and are empty if they would all be 1.
  define_operator(m,
                  "_stack_ids(Tensor indices, Tensor? offsets, Tensor? per_sample_weights, "
                  "SymInt[] num_rows, int[] means, SymInt[] first_keys, SymInt[] places, "
                  "SymInt row_stride, SymInt skipped_key, ScalarType dtype) -> "
                  "(Tensor keys, Tensor places, Tensor shares)");
  // The gradient of _pool_tables' per_sample_weights, unrounded.
  define_operator(m,
                  "_table_dots(Tensor grad, Tensor[] tables, Tensor indices, Tensor? offsets, "
                  "int[] features) -> Tensor");
}

}  // namespace gpuops::bags

namespace gpuops::ops {

using namespace gpuops::bags;

at::Tensor embedding_bag(const at::Tensor& weight, const at::Tensor& indices,
                         const OptionalTensor& offsets, std::string_view mode,
                         const OptionalTensor& per_sample_weights, bool include_last_offset,
                         OptionalId padding_idx, bool scale_grad_by_freq, bool sparse) {
  return Bag::call(weight, indices, offsets, mode, per_sample_weights, include_last_offset,
                   padding_idx, scale_grad_by_freq, sparse);
}

std::tuple<at::Tensor, at::Tensor> embedding_bag_max(const at::Tensor& weight,
                                                     const at::Tensor& indices,
                                                     const OptionalTensor& offsets,
                                                     bool include_last_offset,
                                                     OptionalId padding_idx) {
  return BagMax::call(weight, indices, offsets, include_last_offset, padding_idx);
}

at::Tensor embedding_bag_backward(const at::Tensor& grad, const at::Tensor& indices,
                                  const OptionalTensor& offsets, c10::SymInt num_rows,
                                  std::string_view mode, const OptionalTensor& per_sample_weights,
                                  bool include_last_offset, OptionalId padding_idx,
                                  bool scale_grad_by_freq, std::optional<at::ScalarType> dtype,
                                  const OptionalTensor& max_positions) {
  return Backward::call(grad, indices, offsets, num_rows, mode, per_sample_weights,
                        include_last_offset, padding_idx, scale_grad_by_freq, dtype, max_positions);
}

void embedding_bag_accumulate_(const at::Tensor& table, const at::Tensor& grad,
                               const at::Tensor& indices, const OptionalTensor& offsets,
                               std::string_view pooling, const OptionalTensor& per_sample_weights,
                               bool include_last_offset, OptionalId padding_idx,
                               bool scale_grad_by_freq, double alpha, const OptionalTensor& scale,
                               const OptionalTensor& max_positions) {
  Accumulate::call(table, grad, indices, offsets, pooling, per_sample_weights, include_last_offset,
                   padding_idx, scale_grad_by_freq, alpha, scale, max_positions);
}

}  // namespace gpuops::ops
