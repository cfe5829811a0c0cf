// The out-of-place operators, as the dispatcher has them.
#pragma once

#include "ops/common/operator_handle.h"
#include "ops/sort/call.h"

namespace gpuops::sort {

inline const auto& sort_op() {
  static const auto op =
      find_operator<TensorPair(const at::Tensor&, at::IntArrayRef, bool, OptionalDtype)>(
          "gpuops::sort");
  return op;
}

inline const auto& sort_by_key_op() {
  static const auto op =
      find_operator<TensorPair(const at::Tensor&, const at::Tensor&, at::IntArrayRef, bool)>(
          "gpuops::sort_by_key");
  return op;
}

}  // namespace gpuops::sort
