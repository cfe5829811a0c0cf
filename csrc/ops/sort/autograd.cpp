// A sort is a permutation, so tangents move as the keys did and gradients move back.

#include "ops/common/autograd.h"

#include <ATen/ops/value_selecting_reduction_backward.h>
#include <torch/library.h>

#include <vector>

#include "ops/common/checks.h"
#include "ops/sort/operators.h"
#include "ops/sort/slices.h"

namespace gpuops::sort {
namespace {

using Dims = std::vector<int64_t>;

at::Tensor sorted_by(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim,
                     bool descending) {
  return std::get<1>(SortByKey::call(keys.detach(), values, dim, descending));
}

bool can_scatter(at::ScalarType dtype) {
  return is_supported_float(dtype) || dtype == at::kComplexFloat || dtype == at::kComplexDouble;
}

// No two indices of a slice are equal, so the scatter is deterministic.
variable_list unsort_formula(const Upstream& upstream, const at::Tensor& indices,
                             const Dims& dims) {
  const at::Tensor& grad = upstream.grads[0];
  if (dims.empty()) return {grad};
  if (!can_scatter(grad.scalar_type())) {
    return {sorted_by(indices, grad, dims, /*descending=*/false)};
  }
  const Slices slices(dims);
  const at::Tensor joined = slices.join(grad);
  const at::Tensor unsorted = at::value_selecting_reduction_backward_symint(
      joined, slices.dim(), slices.join(indices.to(at::kLong)), joined.sym_sizes(),
      /*keepdim=*/true);
  return {slices.split(unsorted, grad)};
}

void record_unsort(const char* name, const at::Tensor& source, const at::Tensor& sorted,
                   const at::Tensor& indices, at::IntArrayRef dim) {
  if (!needs_backward(source)) return;
  const DimSet axes = parse_dims(name, "source", source.sym_sizes(), dim);
  record_backward<unsort_formula>(name, {source}, {sorted}, indices, vector_of(axes));
}

void sort_tangent(const at::Tensor& source, const at::Tensor& sorted, const at::Tensor& keys,
                  at::IntArrayRef dim, bool descending) {
  if (const at::Tensor& tangent = tangent_of(source); tangent.defined()) {
    set_tangent(sorted, sorted_by(keys, tangent, dim, descending));
  }
}

TensorPair sort_autograd(c10::DispatchKeySet dispatch, const at::Tensor& self, at::IntArrayRef dim,
                         bool descending, OptionalDtype index_dtype) {
  TensorPair out = below_autograd<Sort>(dispatch, self, dim, descending, index_dtype);
  const auto& [values, indices] = out;
  record_unsort("GpuopsSortBackward", self, values, indices, dim);
  sort_tangent(self, values, self, dim, descending);
  return out;
}

// Each output has a node of its own, so that it needs a gradient only if its source does.
TensorPair sort_by_key_autograd(c10::DispatchKeySet dispatch, const at::Tensor& keys,
                                const at::Tensor& values, at::IntArrayRef dim, bool descending) {
  TensorPair out = below_autograd<SortByKey>(dispatch, keys, values, dim, descending);
  const auto& [sorted_keys, sorted_values] = out;
  if (needs_backward(keys, values)) {
    // A gather could spare this second sort, but takes fewer dtypes and gives other strides.
    const at::Tensor indices = std::get<1>(Sort::call(keys.detach(), dim, descending, at::kInt));
    record_unsort("GpuopsSortByKeyBackward", keys, sorted_keys, indices, dim);
    record_unsort("GpuopsSortByKeyBackward", values, sorted_values, indices, dim);
  }
  sort_tangent(keys, sorted_keys, keys, dim, descending);
  sort_tangent(values, sorted_values, keys, dim, descending);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl(Sort::name, sort_autograd);
  m.impl(SortByKey::name, sort_by_key_autograd);
}

}  // namespace gpuops::sort
