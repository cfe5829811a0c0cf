// The dispatcher's handles for the out-of-place operators.
#pragma once

#include "gpuops/gpuops.h"
#include "ops/common/operator_handle.h"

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

}  // namespace gpuops::embedding
