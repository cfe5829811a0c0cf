// These look at addresses, so they are for real tensors only. Where strides are too tangled to
// tell, they say yes.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <span>

namespace gpuops {

bool may_overlap_itself(const at::Tensor& tensor);
bool may_overlap(const at::Tensor& a, const at::Tensor& b);

// Two places in a list of tensors.
struct Overlap {
  size_t written;
  size_t other;
};

// Finds one of the first `written` tensors that may overlap another of the list, without comparing
// all pairs. Null entries are skipped.
std::optional<Overlap> find_overlap(std::span<const at::Tensor* const> tensors, size_t written);

}  // namespace gpuops
