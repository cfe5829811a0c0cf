// Results have the strides of torch.sort's. ATen's own rule takes no symbolic sizes.
#pragma once

#include <ATen/core/Tensor.h>

#include <numeric>
#include <utility>

#include "ops/common/results.h"

namespace gpuops::sort {

// The dims from the innermost in memory. An expanded dim has no place of its own, so it stays put.
inline at::DimVector memory_order(c10::SymIntArrayRef sizes, c10::SymIntArrayRef strides) {
  const auto is_less = [](const c10::SymInt& a, const c10::SymInt& b) {
    return TORCH_GUARD_OR_FALSE(a.sym_lt(b));
  };
  const auto is_expanded = [&](int64_t dim) {
    return TORCH_GUARD_OR_FALSE(strides[dim].sym_eq(0));
  };
  at::DimVector order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t next = 1; next < order.size(); ++next) {
    const int64_t dim = order[next];
    if (is_expanded(dim)) continue;
    for (size_t place = next, inner = next; inner-- > 0;) {
      const int64_t other = order[inner];
      if (is_expanded(other)) continue;
      if (is_less(strides[other], strides[dim])) break;
      if (is_less(strides[dim], strides[other]) || is_less(sizes[dim], sizes[other])) {
        std::swap(order[inner], order[place]);
        place = inner;
      }
    }
  }
  return order;
}

// The source's order in memory, without its gaps and overlaps.
inline at::SymDimVector result_strides(const at::Tensor& source) {
  const c10::SymIntArrayRef sizes = source.sym_sizes();
  at::SymDimVector strides(source.sym_strides());
  if (TORCH_GUARD_OR_FALSE(source.unsafeGetTensorImpl()->sym_is_non_overlapping_and_dense())) {
    return strides;
  }
  c10::SymInt extent = 1;
  for (const int64_t dim : memory_order(sizes, source.sym_strides())) {
    strides[dim] = extent;
    extent *= sizes[dim];
  }
  return strides;
}

inline at::Tensor empty_result(const at::Tensor& source, at::ScalarType dtype) {
  return empty_beside(source, source.sym_sizes(), result_strides(source), dtype);
}

}  // namespace gpuops::sort
