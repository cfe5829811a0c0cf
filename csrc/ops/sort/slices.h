// Brings a sort's slices to a form that ATen's operators take: along one dim, and as plain bits.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <numeric>
#include <vector>

namespace gpuops::sort {

// Joins the sorted dims into one, which lies where the first of them did.
class Slices {
 public:
  explicit Slices(at::IntArrayRef dims) : dims_(dims), adjacent_(dims.size()) {
    std::iota(adjacent_.begin(), adjacent_.end(), dim());
  }

  [[nodiscard]] int64_t dim() const { return dims_.empty() ? 0 : dims_.front(); }

  // A copy if the dims do not merge.
  [[nodiscard]] at::Tensor join(const at::Tensor& tensor) const {
    if (dims_.size() <= 1) return tensor;
    // Not flatten, which autograd.grad(is_grads_batched=True) cannot batch.
    const at::Tensor moved = tensor.movedim(dims_, adjacent_);
    std::vector<c10::SymInt> shape = moved.sym_sizes().vec();
    const auto first = shape.begin() + dim();
    const auto end = first + std::ssize(dims_);
    *first = std::accumulate(first + 1, end, *first, std::multiplies());
    shape.erase(first + 1, end);
    return moved.reshape_symint(shape);
  }

  // Undoes join(like).
  [[nodiscard]] at::Tensor split(const at::Tensor& joined, const at::Tensor& like) const {
    if (dims_.size() <= 1) return joined;
    const at::Tensor moved = like.movedim(dims_, adjacent_);
    return joined.reshape_symint(moved.sym_sizes()).movedim(adjacent_, dims_);
  }

  void store(const at::Tensor& destination, const at::Tensor& joined) const {
    destination.copy_(split(joined, destination));
  }

 private:
  at::DimVector dims_;
  std::vector<int64_t> adjacent_;
};

// A view of what is stored, in a dtype that ATen can copy and gather whatever the tensor's own.
inline at::Tensor bits_of(const at::Tensor& tensor) {
  at::Tensor stored = tensor.alias();
  stored._set_conj(false);
  stored._set_neg(false);
  switch (stored.element_size()) {
    case 1:
      return stored.view(at::kChar);
    case 2:
      return stored.view(at::kShort);
    case 4:
      return stored.view(at::kInt);
    case 8:
      return stored.view(at::kLong);
    default:
      return stored;
  }
}

}  // namespace gpuops::sort
