// The bag operators as callers see them: schemas, results' shapes (Meta) and C++ functions.

#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <string>

#include "gpuops/gpuops.h"
#include "ops/common/define_operator.h"
#include "ops/embedding/checks.h"
#include "ops/embedding/operators.h"

namespace gpuops::embedding {
namespace {

at::Tensor empty_pooled(const at::Tensor& weight, const BagCall& bags, at::ScalarType dtype) {
  return at::empty_symint({bags.count(), weight.sym_size(1)}, weight.options().dtype(dtype));
}

at::Tensor bag_meta(const at::Tensor& weight, const at::Tensor& indices,
                    const OptionalTensor& offsets, std::string_view mode,
                    const OptionalTensor& per_sample_weights, bool include_last_offset,
                    OptionalId padding_idx, bool scale_grad_by_freq, bool sparse) {
  const BagCall bags{indices,     offsets,           mode, per_sample_weights, include_last_offset,
                     padding_idx, scale_grad_by_freq};
  check_bag(kBag, weight, bags, sparse);
  return empty_pooled(weight, bags, weight.scalar_type());
}

std::tuple<at::Tensor, at::Tensor> bag_max_meta(const at::Tensor& weight, const at::Tensor& indices,
                                                const OptionalTensor& offsets,
                                                bool include_last_offset, OptionalId padding_idx) {
  const BagCall bags{indices, offsets, "max", std::nullopt, include_last_offset, padding_idx};
  check_bag(kBagMax, weight, bags, /*sparse=*/false);
  return {empty_pooled(weight, bags, weight.scalar_type()), empty_pooled(weight, bags, at::kInt)};
}

at::Tensor bag_backward_meta(const at::Tensor& grad, const at::Tensor& indices,
                             const OptionalTensor& offsets, c10::SymInt num_rows,
                             std::string_view mode, const OptionalTensor& per_sample_weights,
                             bool include_last_offset, OptionalId padding_idx,
                             bool scale_grad_by_freq, std::optional<at::ScalarType> dtype,
                             const OptionalTensor& max_positions) {
  const BagCall bags{indices,
                     offsets,
                     mode,
                     per_sample_weights,
                     include_last_offset,
                     padding_idx,
                     scale_grad_by_freq,
                     max_positions};
  check_bag_backward(grad, bags, num_rows, dtype);
  return at::empty_symint({std::move(num_rows), grad.sym_size(1)},
                          grad.options().dtype(dtype.value_or(grad.scalar_type())));
}

void bag_accumulate_meta(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                         const OptionalTensor& offsets, std::string_view mode,
                         const OptionalTensor& per_sample_weights, bool include_last_offset,
                         OptionalId padding_idx, bool scale_grad_by_freq, double /*alpha*/,
                         const OptionalTensor& scale, const OptionalTensor& max_positions) {
  const BagCall bags{indices,
                     offsets,
                     mode,
                     per_sample_weights,
                     include_last_offset,
                     padding_idx,
                     scale_grad_by_freq,
                     max_positions};
  check_bag_accumulate(table, grad, bags, scale);
}

at::Tensor bag_dots_meta(const at::Tensor& grad, const at::Tensor& weight,
                         const at::Tensor& indices, const OptionalTensor& offsets,
                         bool include_last_offset, OptionalId padding_idx) {
  const BagCall bags{indices, offsets, "sum", std::nullopt, include_last_offset, padding_idx};
  check_bag_dots(grad, weight, bags);
  return at::empty_symint(indices.sym_sizes(), weight.options());
}

}  // namespace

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
  define_operator(m, kBagBackward + backward_signature);
  // Its result's size depends on the ids' values, so it has no Meta kernel and is never traced.
  define_operator(m, kBagSparseBackward + backward_signature);
  // `pooling` must not be renamed `mode`: see docs/bags.md.
  define_operator(
      m,
      "embedding_bag_accumulate_(Tensor(a!) table, Tensor grad, Tensor indices, "
      "Tensor? offsets=None, str pooling='mean', *, Tensor? per_sample_weights=None, "
      "bool include_last_offset=False, SymInt? padding_idx=None, bool scale_grad_by_freq=False, "
      "float alpha=1.0, Tensor? scale=None, Tensor? max_positions=None) -> ()");
  // The gradient of per_sample_weights.
  define_operator(
      m,
      "_embedding_bag_dots(Tensor grad, Tensor weight, Tensor indices, Tensor? offsets, "
      "bool include_last_offset, SymInt? padding_idx) -> Tensor");
}

// There is no autocast kernel, since PyTorch's embedding_bag has none.
TORCH_LIBRARY_IMPL(gpuops, Meta, m) {
  m.impl(kBag, bag_meta);
  m.impl(kBagMax, bag_max_meta);
  m.impl(kBagBackward, bag_backward_meta);
  m.impl(kBagAccumulate, bag_accumulate_meta);
  m.impl(kBagDots, bag_dots_meta);
}

}  // namespace gpuops::embedding

namespace gpuops::ops {

using namespace gpuops::embedding;

at::Tensor embedding_bag(const at::Tensor& weight, const at::Tensor& indices,
                         const OptionalTensor& offsets, std::string_view mode,
                         const OptionalTensor& per_sample_weights, bool include_last_offset,
                         OptionalId padding_idx, bool scale_grad_by_freq, bool sparse) {
  return bag_op().call(weight, indices, offsets, mode, per_sample_weights, include_last_offset,
                       padding_idx, scale_grad_by_freq, sparse);
}

std::tuple<at::Tensor, at::Tensor> embedding_bag_max(const at::Tensor& weight,
                                                     const at::Tensor& indices,
                                                     const OptionalTensor& offsets,
                                                     bool include_last_offset,
                                                     OptionalId padding_idx) {
  return bag_max_op().call(weight, indices, offsets, include_last_offset, padding_idx);
}

at::Tensor embedding_bag_backward(const at::Tensor& grad, const at::Tensor& indices,
                                  const OptionalTensor& offsets, c10::SymInt num_rows,
                                  std::string_view mode, const OptionalTensor& per_sample_weights,
                                  bool include_last_offset, OptionalId padding_idx,
                                  bool scale_grad_by_freq, std::optional<at::ScalarType> dtype,
                                  const OptionalTensor& max_positions) {
  return bag_backward_op().call(grad, indices, offsets, num_rows, mode, per_sample_weights,
                                include_last_offset, padding_idx, scale_grad_by_freq, dtype,
                                max_positions);
}

void embedding_bag_accumulate_(const at::Tensor& table, const at::Tensor& grad,
                               const at::Tensor& indices, const OptionalTensor& offsets,
                               std::string_view pooling, const OptionalTensor& per_sample_weights,
                               bool include_last_offset, OptionalId padding_idx,
                               bool scale_grad_by_freq, double alpha, const OptionalTensor& scale,
                               const OptionalTensor& max_positions) {
  static const auto handle =
      find_operator<decltype(embedding_bag_accumulate_)>("gpuops::embedding_bag_accumulate_");
  handle.call(table, grad, indices, offsets, pooling, per_sample_weights, include_last_offset,
              padding_idx, scale_grad_by_freq, alpha, scale, max_positions);
}

}  // namespace gpuops::ops
