// The dispatcher's handles of the out-of-place operators.
#pragma once

#include <tuple>

#include "ops/broadcast/call.h"
#include "ops/common/operator_handle.h"

namespace gpuops::broadcast {

using InputGradients = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

inline const auto& broadcast_op() {
  static const auto op =
      find_operator<at::Tensor(const at::Tensor&, const at::Tensor&, std::string_view)>(
          "gpuops::broadcast");
  return op;
}

inline const auto& broadcast_reduce_op() {
  static const auto op =
      find_operator<at::Tensor(const at::Tensor&, const at::Tensor&, std::string_view,
                               std::string_view, at::IntArrayRef, bool, const OptionalTensor&)>(
          "gpuops::broadcast_reduce");
  return op;
}

inline const auto& backward_op() {
  static const auto op = find_operator<InputGradients(
      const at::Tensor&, const at::Tensor&, const at::Tensor&, const OptionalTensor&,
      const OptionalTensor&, std::string_view, std::string_view, at::IntArrayRef, InputMask)>(
      "gpuops::_broadcast_backward");
  return op;
}

// An operator cannot return None for a Tensor, so a gradient that is not wanted is an empty one.
inline Inputs wanted_of(const InputGradients& gradients, InputMask mask) {
  const auto& [lhs, rhs, weight] = gradients;
  const at::Tensor none;
  return {mask[kLhs] ? lhs : none, mask[kRhs] ? rhs : none, mask[kWeight] ? weight : none};
}

}  // namespace gpuops::broadcast
