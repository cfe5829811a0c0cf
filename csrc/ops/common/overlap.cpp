#include "ops/common/overlap.h"

#include <c10/util/SmallVector.h>

#include <algorithm>
#include <utility>

namespace gpuops {
namespace {

int64_t address_of(const at::Tensor& tensor) {
  return reinterpret_cast<intptr_t>(tensor.const_data_ptr());
}

// The bytes from a tensor's first element to the end of its last. With a period, dims that step by
// whole periods are left out, which gives the extent of the addresses modulo that period.
int64_t extent_of(const at::Tensor& tensor, int64_t period = 0) {
  int64_t extent = tensor.element_size();
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const int64_t step = tensor.stride(dim) * tensor.element_size();
    if (period == 0 || step % period != 0) extent += (tensor.size(dim) - 1) * step;
  }
  return extent;
}

// True if one of a's strides is a period in which the two keep to their own parts, as two column
// slices of one matrix do.
bool interleave(const at::Tensor& a, const at::Tensor& b) {
  return std::ranges::any_of(a.strides(), [&](int64_t stride) {
    const int64_t period = stride * a.element_size();
    if (period == 0) return false;
    const int64_t start_of_b = ((address_of(b) - address_of(a)) % period + period) % period;
    return extent_of(a, period) <= start_of_b && start_of_b + extent_of(b, period) <= period;
  });
}

}  // namespace

bool may_overlap_itself(const at::Tensor& tensor) {
  if (tensor.is_contiguous()) return false;
  c10::SmallVector<std::pair<int64_t, int64_t>> dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.size(dim) > 1) dims.emplace_back(tensor.stride(dim), tensor.size(dim));
  }
  std::ranges::sort(dims);
  int64_t extent = 1;
  for (const auto& [stride, size] : dims) {
    if (stride < extent) return true;
    extent += (size - 1) * stride;
  }
  return false;
}

bool may_overlap(const at::Tensor& a, const at::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return false;
  const bool apart = address_of(a) + extent_of(a) <= address_of(b) ||
                     address_of(b) + extent_of(b) <= address_of(a);
  return !apart && !interleave(a, b) && !interleave(b, a);
}

}  // namespace gpuops
