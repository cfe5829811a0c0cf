// The arguments of the aggregates' calls.
#pragma once

#include <ATen/core/IListRef.h>
#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

namespace gpuops::aggregates {

// Unlike a TensorList, this takes Python's list without copying its tensors.
using ListArgument = const at::ITensorListRef&;

// A list argument with random access. It borrows the tensors.
class Tensors {
 public:
  explicit Tensors(ListArgument list) : items_(list.materialize()) {}

  [[nodiscard]] size_t size() const { return items_.size(); }
  [[nodiscard]] bool empty() const { return items_.empty(); }
  const at::Tensor& operator[](size_t position) const { return items_[position]; }

 private:
  at::MaterializedITensorListRef items_;
};

using OptionalDtype = std::optional<at::ScalarType>;

// The dtypes of a call of multi_dot.
struct DotDtypes {
  at::ScalarType result;
  bool sums_all_in_float64;

  // What an item's two tensors count as cast to.
  [[nodiscard]] at::ScalarType of_item(const at::Tensor& x, const at::Tensor& y) const {
    return sums_all_in_float64 ? at::kDouble : c10::promoteTypes(x.scalar_type(), y.scalar_type());
  }
};

}  // namespace gpuops::aggregates
