// Allocates the operators' results, so that Meta and the devices agree on their strides.
#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

#include "ops/broadcast/operators.h"

namespace gpuops::broadcast {

inline bool is_dense(const at::Tensor& tensor) {
  return TORCH_GUARD_OR_FALSE(tensor.unsafeGetTensorImpl()->sym_is_non_overlapping_and_dense());
}

// With the strides of a dense `model`, and contiguous otherwise.
inline at::Tensor empty_laid_out_as(const at::Tensor& model, const at::TensorOptions& options) {
  if (!is_dense(model)) return at::empty_symint(model.sym_sizes(), options);
  return at::empty_strided_symint(model.sym_sizes(), model.sym_strides(), options);
}

inline at::Tensor empty_broadcast(const Call& call, const Inputs& inputs) {
  const at::TensorOptions options = call.options(call.dtype);
  for (const Slot slot : {kLhs, kRhs}) {
    const at::Tensor& input = inputs[slot];
    if (fills(input.sym_sizes(), call.shape) && is_dense(input)) {
      return at::empty_strided_symint(call.shape, input.sym_strides(), options);
    }
  }
  return at::empty_symint(call.shape, options);
}

inline at::Tensor empty_reduced(const Call& call, bool keepdim) {
  return at::empty_symint(call.result_shape(keepdim),
                          call.options(call.gives_indices() ? at::kLong : call.dtype));
}

// All are on the call's device. Autograd moves that of a 0-d CPU operand back.
inline InputGradients empty_gradients(const Call& call, const Inputs& inputs, InputMask mask) {
  const auto empty = [&](Slot slot) {
    if (!mask[slot]) return at::empty({0}, call.options(call.dtype));
    return empty_laid_out_as(inputs[slot], call.options(inputs[slot].scalar_type()));
  };
  return {empty(kLhs), empty(kRhs), empty(kWeight)};
}

}  // namespace gpuops::broadcast
