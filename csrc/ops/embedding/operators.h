// The dispatcher's handles for the out-of-place operators.
#pragma once

#include "gpuops/gpuops.h"
#include "ops/common/operator_handle.h"
#include "ops/embedding/types.h"

namespace gpuops::embedding {

inline const auto& embedding_op() {
  static const auto op = find_operator<decltype(ops::embedding)>("gpuops::embedding");
  return op;
}

inline const auto& backward_op() {
  static const auto op =
      find_operator<decltype(ops::embedding_backward)>("gpuops::embedding_backward");
  return op;
}

inline const auto& sparse_backward_op() {
  static const auto op =
      find_operator<decltype(ops::embedding_backward)>("gpuops::_embedding_sparse_backward");
  return op;
}

inline const auto& bag_op() {
  static const auto op = find_operator<decltype(ops::embedding_bag)>("gpuops::embedding_bag");
  return op;
}

inline const auto& bag_max_op() {
  static const auto op =
      find_operator<decltype(ops::embedding_bag_max)>("gpuops::embedding_bag_max");
  return op;
}

inline const auto& bag_backward_op() {
  static const auto op =
      find_operator<decltype(ops::embedding_bag_backward)>("gpuops::embedding_bag_backward");
  return op;
}

inline const auto& bag_sparse_backward_op() {
  static const auto op = find_operator<decltype(ops::embedding_bag_backward)>(
      "gpuops::_embedding_bag_sparse_backward");
  return op;
}

inline const auto& bag_dots_op() {
  using Signature = at::Tensor(const at::Tensor&, const at::Tensor&, const at::Tensor&,
                               const OptionalTensor&, bool, OptionalId, bool);
  static const auto op = find_operator<Signature>("gpuops::_embedding_bag_dots");
  return op;
}

}  // namespace gpuops::embedding
