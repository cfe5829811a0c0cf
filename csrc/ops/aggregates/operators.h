// The operators that autograd and autocast call, as the dispatcher has them.
#pragma once

#include "ops/aggregates/call.h"
#include "ops/common/operator_handle.h"

namespace gpuops::aggregates {

inline const auto& dot_op() {
  static const auto op =
      find_operator<at::Tensor(ListArgument, ListArgument, OptionalDtype)>("gpuops::multi_dot");
  return op;
}

inline const auto& axpy_op() {
  static const auto op =
      find_operator<void(ListArgument, ListArgument, const at::Tensor&)>("gpuops::multi_axpy_");
  return op;
}

inline const auto& mm_op() {
  static const auto op =
      find_operator<std::vector<at::Tensor>(ListArgument, ListArgument)>("gpuops::multi_mm");
  return op;
}

}  // namespace gpuops::aggregates
