#include "ops/common/checks.h"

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

std::string dtype_name(at::ScalarType dtype) {
  return std::string(c10::getDtypeNames(dtype).first);
}

bool is_supported_float(at::ScalarType dtype) {
  return dtype == at::kHalf || dtype == at::kBFloat16 || dtype == at::kFloat ||
         dtype == at::kDouble;
}

void check_floating(const char* op, const char* name, at::ScalarType dtype) {
  GPUOPS_CHECK(op, is_supported_float(dtype), name,
               " must be float16, bfloat16, float32 or float64, but is ", dtype_name(dtype));
}

void check_index_dtype(const char* op, Argument argument) {
  const at::ScalarType dtype = argument.tensor.scalar_type();
  GPUOPS_CHECK(op, dtype == at::kInt || dtype == at::kLong, argument.name,
               " must be int32 or int64, but is ", dtype_name(dtype));
}

void check_rank(const char* op, Argument argument, int64_t rank) {
  GPUOPS_CHECK(op, argument.tensor.dim() == rank, argument.name, " must be ", rank,
               "-d, but has shape ", argument.tensor.sym_sizes());
}

void check_same_device(const char* op, Argument argument, Argument reference) {
  GPUOPS_CHECK(op, argument.tensor.device() == reference.tensor.device(), argument.name,
               " must be on the device of ", reference.name, ", ", reference.tensor.device(),
               ", but is on ", argument.tensor.device());
}

void check_no_self_overlap(const char* op, Argument written) {
  const at::Tensor& tensor = written.tensor;
  if (tensor.is_contiguous()) return;
  c10::SmallVector<std::pair<int64_t, int64_t>> dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.size(dim) > 1) dims.emplace_back(tensor.stride(dim), tensor.size(dim));
  }
  std::ranges::sort(dims);
  int64_t extent = 1;
  for (const auto& [stride, size] : dims) {
    GPUOPS_CHECK(op, stride >= extent, written.name, " is written to, so its elements must not ",
                 "overlap, but it has shape ", tensor.sizes(), " and strides ", tensor.strides(),
                 ". Pass a clone.");
    extent += (size - 1) * stride;
  }
}

void check_no_overlap(const char* op, Argument written, Argument other) {
  const at::Tensor& a = written.tensor;
  const at::Tensor& b = other.tensor;
  if (a.numel() == 0 || b.numel() == 0) return;
  const bool apart = address_of(a) + extent_of(a) <= address_of(b) ||
                     address_of(b) + extent_of(b) <= address_of(a);
  GPUOPS_CHECK(op, apart || interleave(a, b) || interleave(b, a), written.name,
               " is written to, so it must not overlap ", other.name, ". Pass a clone of ",
               other.name, ".");
}

}  // namespace gpuops
