// These look at addresses, so they are for real tensors only. Where strides are too tangled to
// tell, they say yes.
#pragma once

#include <ATen/core/Tensor.h>

namespace gpuops {

bool may_overlap_itself(const at::Tensor& tensor);
bool may_overlap(const at::Tensor& a, const at::Tensor& b);

}  // namespace gpuops
