// Describes a reduction of a tensor in the terms that the plan uses.
#pragma once

#include <ATen/ops/empty_permuted.h>

#include <algorithm>
#include <numeric>

#include "kernels/reduce/plan.h"
#include "ops/common/views.h"
#include "ops/reduce/call.h"

namespace gpuops::reduce {

// A Problem with the dims that it refers to.
class TensorProblem {
 public:
  TensorProblem(const Reduction& reduction, const at::Tensor& self, const at::Tensor& out)
      : dims_(self.dim()),
        problem_{.dims = {dims_.data(), dims_.size()},
                 .op = reduction.op,
                 .dtype = dtype_of(self),
                 .address = reinterpret_cast<uintptr_t>(address_to_read(self)),
                 .splits = reduction.splits} {
    const at::IntArrayRef sizes = self.sizes();
    const at::IntArrayRef strides = self.strides();
    const at::IntArrayRef out_strides = out.strides();
    int64_t out_dim = std::ssize(out_strides);
    for (size_t dim = sizes.size(); dim-- > 0;) {
      const bool is_reduced = reduction.axes[dim];
      if (!is_reduced || reduction.keepdim) --out_dim;
      dims_[dim] = {sizes[dim], {strides[dim], is_reduced ? 0 : out_strides[out_dim]}, is_reduced};
    }
  }
  TensorProblem(const TensorProblem&) = delete;
  TensorProblem& operator=(const TensorProblem&) = delete;

  [[nodiscard]] bool is_plannable() const {
    return dims_.size() <= StridedLayout::kMaxRank || can_plan(problem_);
  }

  [[nodiscard]] Plan plan(const DeviceLimits& limits) const {
    return plan_reduce(problem_, limits);
  }

 private:
  c10::SmallVector<Dim, kUsualRank> dims_;
  Problem problem_;
};

// Room for a copy of `self` with the reduced dims innermost, which is always plannable.
inline at::Tensor empty_plannable_like(const at::Tensor& self, const DimSet& axes,
                                       at::Device device) {
  at::DimVector order(self.dim());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int64_t dim) { return !axes[dim]; });
  return at::empty_permuted(self.sizes(), order, self.options().device(device));
}

}  // namespace gpuops::reduce
