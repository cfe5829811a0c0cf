// What the overrides ask about their arguments.
#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <optional>

#include "ops/common/checks.h"
#include "ops/overrides/verdict.h"

namespace gpuops::overrides {

inline Verdict judge_dtype(at::ScalarType dtype) {
  if (is_supported_float(dtype)) return Verdict::kTaken;
  return at::isIntegralType(dtype, /*includeBool=*/true) ? Verdict::kExact : Verdict::kDtype;
}

inline bool is_index_for(const at::Tensor& index, const at::Tensor& self) {
  const at::ScalarType dtype = index.scalar_type();
  return (dtype == at::kLong || dtype == at::kInt) && index.device() == self.device();
}

inline bool is_like(const at::Tensor& tensor, const at::Tensor& self) {
  return tensor.scalar_type() == self.scalar_type() && tensor.device() == self.device();
}

// On CUDA a bad index is a device assertion, as in PyTorch. On the CPU it is left to PyTorch, whose
// errors differ in type from one operator to the next.
inline bool may_be_in_range(const at::Tensor& index, int64_t size) {
  if (!index.is_cpu() || index.numel() == 0) return true;
  const auto [lowest, highest] = index.aminmax();
  return lowest.item<int64_t>() >= 0 && highest.item<int64_t>() < size;
}

// A 0-d tensor takes 0 and -1.
inline std::optional<int64_t> wrapped_dim(int64_t dim, const at::Tensor& tensor) {
  const int64_t rank = std::max<int64_t>(tensor.dim(), 1);
  if (dim < -rank || dim >= rank) return std::nullopt;
  return dim < 0 ? dim + rank : dim;
}

// Whether the index has the same values all along this dim.
inline bool is_constant_along(const at::Tensor& index, int64_t dim) {
  return index.stride(dim) == 0 || index.size(dim) == 1;
}

}  // namespace gpuops::overrides
