#pragma once

#include <c10/util/BFloat16.h>
#include <c10/util/Exception.h>
#include <c10/util/Half.h>

#include "kernels/common/dtype.h"

namespace gpuops {

// Calls `body.operator()<T>()` with the host's type for a floating-point dtype.
template <typename Body>
void dispatch_floating(Dtype dtype, const Body& body) {
  switch (dtype) {
    case Dtype::kFloat16:
      return body.template operator()<c10::Half>();
    case Dtype::kBFloat16:
      return body.template operator()<c10::BFloat16>();
    case Dtype::kFloat32:
      return body.template operator()<float>();
    case Dtype::kFloat64:
      return body.template operator()<double>();
    default:
      TORCH_INTERNAL_ASSERT(false, "the operator's checks let a non-floating-point dtype through");
  }
}

}  // namespace gpuops
