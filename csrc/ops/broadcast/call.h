// A call of any broadcast operator, once its arguments have been checked.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <optional>
#include <string_view>

#include "kernels/broadcast/problem.h"
#include "ops/common/optional_tensor.h"
#include "ops/reduce/call.h"

namespace gpuops::broadcast {

using reduce::accumulator_of;
using reduce::widens_exactly;

using Shape = c10::SmallVector<c10::SymInt, reduce::kUsualRank>;

// The operands, or their gradients or tangents, by slot. An absent one is undefined.
inline constexpr std::array kInputs = {kLhs, kRhs, kWeight};
using Inputs = std::array<at::Tensor, kInputs.size()>;
using InputMask = std::array<bool, kInputs.size()>;

inline Inputs inputs_of(const at::Tensor& lhs, const at::Tensor& rhs,
                        const OptionalTensor& weight = std::nullopt) {
  return {lhs, rhs, or_undefined(weight)};
}

Inputs transformed_by_slot(const Inputs& inputs, const auto& transform) {
  Inputs results;
  for (const Slot slot : kInputs) {
    if (inputs[slot].defined()) results[slot] = transform(slot, inputs[slot]);
  }
  return results;
}

Inputs transformed(const Inputs& inputs, const auto& transform) {
  return transformed_by_slot(inputs,
                             [&](Slot, const at::Tensor& input) { return transform(input); });
}

// The values of the `op` and `reduce` arguments, in the order of their enums.
inline constexpr std::array<std::string_view, 8> kOpNames = {
    "add", "sub", "mul", "div", "maximum", "minimum", "abs_diff", "squared_diff"};
inline constexpr std::array<std::string_view, 7> kReducerNames = {
    "sum", "mean", "amax", "amin", "logsumexp", "argmax", "argmin"};
inline constexpr std::string_view kNoReducer = "none";

constexpr std::string_view name_of(Op op) { return kOpNames[static_cast<size_t>(op)]; }
constexpr std::string_view name_of(std::optional<Reducer> reducer) {
  return reducer ? kReducerNames[static_cast<size_t>(*reducer)] : kNoReducer;
}

// A size that tracing does not know counts as not broadcast.
inline bool is_one(const c10::SymInt& size) { return TORCH_GUARD_OR_FALSE(size.sym_eq(1)); }

// The dims along which `sizes` is repeated to fill `shape`.
inline DimSet repeated_axes(c10::SymIntArrayRef sizes, c10::SymIntArrayRef shape) {
  const size_t leading = shape.size() - sizes.size();
  DimSet axes;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    axes[dim] = (dim < leading || is_one(sizes[dim - leading])) && !is_one(shape[dim]);
  }
  return axes;
}

inline bool fills(c10::SymIntArrayRef sizes, c10::SymIntArrayRef shape) {
  return sizes.size() == shape.size() && repeated_axes(sizes, shape).none();
}

inline at::DimVector expanded_dims(const at::Tensor& tensor) {
  at::DimVector dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (TORCH_GUARD_OR_FALSE(tensor.sym_stride(dim).sym_eq(0)) &&
        TORCH_GUARD_OR_FALSE(tensor.sym_size(dim).sym_gt(1))) {
      dims.push_back(dim);
    }
  }
  return dims;
}

// Stores no expansion.
inline at::Tensor cast_distinct(const at::Tensor& tensor, at::ScalarType dtype) {
  at::Tensor distinct = tensor;
  for (const int64_t dim : expanded_dims(tensor)) distinct = distinct.narrow(dim, 0, 1);
  return distinct.to(dtype).expand_symint(tensor.sym_sizes());
}

struct Call {
  Op op;
  Shape shape;           // of the terms, weight * op(lhs, rhs)
  at::ScalarType dtype;  // of the values
  at::Device device;
  std::optional<Reducer> reducer;
  DimSet axes;  // the reduced dims

  [[nodiscard]] at::ScalarType arithmetic() const { return accumulator_of(dtype); }
  [[nodiscard]] at::TensorOptions options(at::ScalarType type) const {
    return at::TensorOptions(device).dtype(type);
  }

  // What an operand counts as cast to. A 0-d factor, such as a loss scale, is not rounded to a half
  // type, just as PyTorch's mul and div do not round a scalar.
  [[nodiscard]] at::ScalarType dtype_to_read(Slot slot, const at::Tensor& input) const {
    const bool is_factor = slot == kWeight || op == Op::kMul || op == Op::kDiv;
    const bool would_round = at::isReducedFloatingType(dtype) && input.scalar_type() != dtype;
    return input.dim() == 0 && is_factor && would_round ? arithmetic() : dtype;
  }

  [[nodiscard]] bool gives_indices() const {
    return reducer == Reducer::kArgMax || reducer == Reducer::kArgMin;
  }
  [[nodiscard]] bool gives_extremes() const {
    return reducer == Reducer::kMax || reducer == Reducer::kMin;
  }

  [[nodiscard]] Share share() const {
    if (gives_extremes()) return Share::kIfEqual;
    return reducer == Reducer::kLogSumExp ? Share::kSoftmax : Share::kWhole;
  }

  // Finds the term from which the shares are measured.
  [[nodiscard]] Reducer extreme() const {
    return reducer == Reducer::kMin ? Reducer::kMin : Reducer::kMax;
  }

  [[nodiscard]] Shape result_shape(bool keepdim) const {
    return reduce::Reduction{.axes = axes, .keepdim = keepdim}.result_shape<c10::SymInt>(shape);
  }

  [[nodiscard]] c10::SymInt terms_per_result() const {
    c10::SymInt count = 1;
    for (const int64_t dim : listed(axes)) count *= shape[dim];
    return count;
  }
};

}  // namespace gpuops::broadcast
