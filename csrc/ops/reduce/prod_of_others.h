// The derivative of a product: for each element, the product of the others that it is reduced with.
//
// Dividing the product by the element fails at zeros, infinities and underflow, and CUDA's cumprod
// is not repeatable. This multiplies pairs up a tree and hands the results back down.
#pragma once

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones_like.h>

#include <numeric>

#include "ops/reduce/operators.h"

namespace gpuops::reduce {

inline at::Tensor prod_of_others_in_rows(const at::Tensor& rows) {
  const c10::SymInt length = rows.sym_size(-1);
  if (length <= 1) return at::ones_like(rows);
  const at::Tensor even = length % 2 == 0 ? rows : at::constant_pad_nd(rows, {0, 1}, 1);
  const at::Tensor pairs = even.unflatten_symint(-1, {(length + 1) / 2, 2});
  const at::Tensor other_pairs =
      prod_of_others_in_rows(pairs.select(-1, 0).mul(pairs.select(-1, 1)));
  return pairs.flip(-1).mul(other_pairs.unsqueeze(-1)).flatten(-2).narrow_symint(-1, 0, length);
}

// Made of ATen's operators, so autograd can differentiate it to any order.
inline at::Tensor prod_of_others(const at::Tensor& self, at::IntArrayRef dim) {
  const at::DimVector dims = Prod::parse(self, dim, /*keepdim=*/true, std::nullopt).dims();
  if (dims.empty()) return at::ones_like(self);
  at::DimVector last_dims(dims.size());
  std::iota(last_dims.begin(), last_dims.end(), -std::ssize(dims));
  const at::Tensor moved = self.movedim(dims, last_dims);
  const at::Tensor others = prod_of_others_in_rows(moved.flatten(last_dims.front()));
  return others.reshape_as(moved).movedim(last_dims, dims).contiguous();
}

}  // namespace gpuops::reduce
