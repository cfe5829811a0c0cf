// Translates tensors into the terms that the kernels use.
#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/common/dtype.h"
#include "kernels/common/strided_layout.h"

namespace gpuops {

inline Dtype dtype_of(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kHalf:
      return Dtype::kFloat16;
    case at::kBFloat16:
      return Dtype::kBFloat16;
    case at::kFloat:
      return Dtype::kFloat32;
    case at::kDouble:
      return Dtype::kFloat64;
    case at::kBool:
    case at::kByte:
      return Dtype::kUInt8;
    case at::kChar:
      return Dtype::kInt8;
    case at::kShort:
      return Dtype::kInt16;
    case at::kInt:
      return Dtype::kInt32;
    case at::kLong:
      return Dtype::kInt64;
    default:
      TORCH_INTERNAL_ASSERT(false, "the operator's checks let ", tensor.scalar_type(), " through");
  }
}

// A tensor and the layout of its first `rank` dims. It holds a contiguous copy only if those dims
// are too many for a StridedLayout even when collapsed.
struct Walkable {
  Walkable(const at::Tensor& original, int64_t rank) : tensor(original) {
    const auto collapse = [&] {
      return StridedLayout::collapse(tensor.sizes().slice(0, rank),
                                     tensor.strides().slice(0, rank));
    };
    std::optional<StridedLayout> collapsed = collapse();
    if (!collapsed) {
      tensor = original.contiguous();
      collapsed = collapse();
    }
    layout = collapsed.value_or(layout);  // only an empty tensor can still have none
  }

  at::Tensor tensor;
  StridedLayout layout;
};

}  // namespace gpuops
