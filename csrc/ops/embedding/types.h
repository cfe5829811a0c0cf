#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

namespace gpuops::embedding {

using OptionalId = std::optional<c10::SymInt>;
using OptionalTensor = std::optional<at::Tensor>;

}  // namespace gpuops::embedding
