// A schema says that a tensor is absent with nullopt, and autograd with an undefined tensor.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

namespace gpuops {

using OptionalTensor = std::optional<at::Tensor>;

inline at::Tensor or_undefined(const OptionalTensor& tensor) {
  return tensor.value_or(at::Tensor());
}

inline OptionalTensor if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

}  // namespace gpuops
