// What lets one backend serve both CUDA and meta tensors.
#pragma once

#include <ATen/core/Tensor.h>

namespace gpuops {

// Whether this thread is inside torch_ops.plans.
bool is_recording_plans();

// Whether a call is done once its results are allocated. Only then may its sizes be symbolic.
inline bool wants_only_shapes(const at::Tensor& tensor) {
  return tensor.is_meta() && !is_recording_plans();
}

// On the device of `other`. On CUDA these skip the dispatcher, which a small call would notice.
at::Tensor empty_beside(const at::Tensor& other, c10::SymIntArrayRef shape, at::ScalarType dtype);
at::Tensor empty_beside(const at::Tensor& other, c10::SymIntArrayRef shape,
                        c10::SymIntArrayRef strides, at::ScalarType dtype);

}  // namespace gpuops
