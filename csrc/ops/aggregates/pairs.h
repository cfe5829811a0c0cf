// Translates the items of multi_dot and multi_axpy_ into the terms that the kernels use.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <numeric>

#include "kernels/aggregates/problem.h"
#include "ops/common/views.h"

namespace gpuops::aggregates {

// Walks both tensors in the order of y's memory. False if too many dims remain after merging.
inline bool find_layouts(const at::Tensor& x, const at::Tensor& y, StridedPair& pair) {
  const at::IntArrayRef sizes = y.sizes();
  const at::IntArrayRef x_strides = x.strides();
  const at::IntArrayRef y_strides = y.strides();
  at::DimVector order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t dim) { return std::pair(y_strides[dim], -dim); });
  return std::ranges::all_of(order, [&](int64_t dim) {
    return pair.x_layout.add_outer(sizes[dim], x_strides[dim]) &&
           pair.y_layout.add_outer(sizes[dim], y_strides[dim]);
  });
}

// `y_data` comes apart, because only a writer may ask a tensor for a mutable pointer. Adds nothing
// and returns false if the two need contiguous copies.
inline bool add_pair(Pairs& pairs, const at::Tensor& x, const at::Tensor& y, void* y_data,
                     size_t position) {
  const FlatPair flat{address_to_read(x), y_data, y.numel(), static_cast<int64_t>(position)};
  if (x.is_contiguous() && y.is_contiguous()) {
    pairs.flat.push_back(flat);
    return true;
  }
  StridedPair strided{flat, {}, {}};
  if (!find_layouts(x, y, strided)) return false;
  const auto is_packed = [](const StridedLayout& layout) {
    return layout.rank == 1 && layout.dims[0].stride == 1;
  };
  if (is_packed(strided.x_layout) && is_packed(strided.y_layout)) {
    pairs.flat.push_back(flat);
  } else {
    pairs.strided.push_back(strided);
  }
  return true;
}

}  // namespace gpuops::aggregates
