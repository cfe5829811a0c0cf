// A call of any reduction operator, once its arguments have been checked.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <optional>
#include <string_view>

#include "kernels/reduce/problem.h"
#include "ops/common/parse.h"

namespace gpuops::reduce {

using OptionalDims = at::OptionalIntArrayRef;
using OptionalDtype = std::optional<at::ScalarType>;
using OptionalInt = std::optional<int64_t>;

inline constexpr unsigned kUsualRank = 8;  // lists of this many dims stay off the heap

// The values of the `op` and `map` arguments, in the order of their enums.
inline constexpr std::array<std::string_view, 8> kOpNames = {
    "sum", "mean", "prod", "amax", "amin", "logsumexp", "argmax", "argmin"};
inline constexpr std::array<std::string_view, 3> kMapNames = {"identity", "abs", "square"};

constexpr std::string_view name_of(Op op) { return kOpNames[static_cast<size_t>(op)]; }
constexpr bool picks_an_element(Op op) {
  return op == Op::kMax || op == Op::kMin || gives_indices(op);
}

struct Reduction {
  Op op;
  Map map = Map::kIdentity;
  DimSet axes;
  bool keepdim = false;   // if so, the result's dims line up with the input's from the last
  at::ScalarType dtype;   // of the values; the input counts as cast to it first
  int64_t splits = 0;     // 0 lets the plan choose
  bool nans_tie = false;  // max() and min() share a gradient among NaNs; amax and amin do not

  [[nodiscard]] at::DimVector dims() const { return listed(axes); }

  template <typename Size>
  [[nodiscard]] c10::SmallVector<Size, kUsualRank> result_shape(c10::ArrayRef<Size> sizes) const {
    c10::SmallVector<Size, kUsualRank> shape;
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (!axes[dim]) {
        shape.push_back(sizes[dim]);
      } else if (keepdim) {
        shape.emplace_back(1);
      }
    }
    return shape;
  }
};

// Where a backend writes. A tensor that is not wanted is undefined.
struct Outputs {
  at::Tensor values;
  at::Tensor indices;
  bool adds_to_values = false;

  [[nodiscard]] const at::Tensor& either() const { return values.defined() ? values : indices; }
};

inline at::ScalarType accumulator_of(at::ScalarType dtype) {
  if (!at::isFloatingType(dtype)) return at::kLong;
  return dtype == at::kDouble ? at::kDouble : at::kFloat;
}

// Whether casting the input to the result's type would change nothing, so that it can be skipped.
inline bool widens_exactly(at::ScalarType input, at::ScalarType result) {
  return input == result || (accumulator_of(input) == accumulator_of(result) &&
                             c10::promoteTypes(input, result) == result);
}

}  // namespace gpuops::reduce
