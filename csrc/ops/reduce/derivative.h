// The derivative of op(map(input)), for both modes of autograd.
//
// Each output depends on its own elements only, so the Jacobian is a weight for each element.
// Backward spreads the gradient and weighs it; forward mode weighs the tangent and sums it.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>

#include "ops/reduce/apply_map.h"
#include "ops/reduce/prod_of_others.h"
#include "ops/reduce/softmax_shares.h"

namespace gpuops::reduce {

constexpr bool is_linear(Op op, Map map) {
  return (op == Op::kSum || op == Op::kMean) && map == Map::kIdentity;
}

// Puts back, with size 1, the dims that a result has lost.
inline at::Tensor with_reduced_dims(at::Tensor result, at::IntArrayRef dims, bool keepdim) {
  if (keepdim) return result;
  for (const int64_t dim : dims) result = result.unsqueeze(dim);
  return result;
}

// Results, their gradients and their tangents keep the reduced dims here.
struct Derivative {
  Op op;
  Map map;
  bool nans_tie;
  at::IntArrayRef dims;
  c10::SymIntArrayRef sizes;
  at::ScalarType dtype;     // of the result
  at::Tensor input;         // needed unless the reduction is linear
  at::Tensor exact_result;  // of an extreme; computed again if undefined

  // The input's gradient, unrounded and perhaps still to be expanded.
  [[nodiscard]] at::Tensor pull_back(const at::Tensor& grad) const {
    if (op == Op::kSum && map == Map::kIdentity) return grad;
    const at::Tensor wide = grad.to(accumulator_of(dtype));
    if (picks_an_element(op)) {
      const at::Tensor ties = find_ties();
      const at::Tensor count = sum(ties, at::kLong);
      // Nothing ties with a NaN, whose elements then all get NaN.
      const at::Tensor of_others = count.to(wide.scalar_type()).reciprocal() * 0;
      return times_map_slope(at::where(ties, wide / count, of_others));
    }
    if (op == Op::kLogSumExp) {
      const at::Tensor shares = find_softmax_shares();
      return times_map_slope(wide / sum(shares, shares.scalar_type()) * shares);
    }
    return times_map_slope(times_op_slope(op == Op::kMean ? wide / count() : wide));
  }

  // The result's tangent, unrounded.
  [[nodiscard]] at::Tensor push_forward(const at::Tensor& tangent) const {
    const at::ScalarType wide = accumulator_of(dtype);
    const at::Tensor mapped = map == Map::kIdentity ? tangent : times_map_slope(tangent.to(wide));
    if (picks_an_element(op)) {
      const at::Tensor ties = find_ties();
      return sum(at::where(ties, mapped, 0), wide) / sum(ties, at::kLong);
    }
    if (op == Op::kLogSumExp) {
      const at::Tensor shares = find_softmax_shares();
      return sum(shares * at::where(shares == 0, 0, mapped), wide) / sum(shares, wide);
    }
    const at::Tensor total = sum(times_op_slope(mapped), wide);
    return op == Op::kMean ? total / count() : total;
  }

 private:
  // An element that takes no part passes nothing on, though its slope may be infinite.
  static at::Tensor times_slope(const at::Tensor& factor, const at::Tensor& slope) {
    return factor * at::where((factor == 0) & slope.isinf(), 0, slope);
  }

  [[nodiscard]] at::Tensor times_map_slope(const at::Tensor& factor) const {
    if (map == Map::kIdentity) return factor;
    if (map == Map::kAbs) return factor * cast_input().sign();
    const bool all_take_part = op == Op::kSum || op == Op::kMean;
    return all_take_part ? factor * 2 * cast_input() : times_slope(factor * 2, cast_input());
  }

  [[nodiscard]] at::Tensor times_op_slope(const at::Tensor& factor) const {
    if (op != Op::kProd) return factor;
    return times_slope(factor, ProdOfOthers::call(apply_map(op, map, cast_input()), dims));
  }

  [[nodiscard]] at::Tensor find_ties() const {
    const at::Tensor elements = apply_map(op, map, cast_input()).detach();
    const at::Tensor ties =
        elements == (exact_result.defined() ? exact_result : extreme_of(elements, op));
    return nans_tie ? ties.logical_or(elements.isnan()) : ties;
  }

  [[nodiscard]] at::Tensor find_softmax_shares() const {
    at::Tensor elements = apply_map(op, map, cast_input());
    if (TORCH_GUARD_OR_FALSE(elements.sym_numel().sym_eq(0))) return elements;  // has no maximum
    return softmax_shares(elements, extreme_of(elements.detach(), Op::kMax));
  }

  [[nodiscard]] at::Tensor cast_input() const {
    return widens_exactly(input.scalar_type(), dtype) ? input : input.to(dtype);
  }

  [[nodiscard]] at::Tensor extreme_of(const at::Tensor& elements, Op which) const {
    return Reduce::call(elements, name_of(which), dims, /*keepdim=*/true, "identity",
                        elements.scalar_type(), std::nullopt);
  }

  [[nodiscard]] at::Tensor sum(const at::Tensor& terms, at::ScalarType total_dtype) const {
    return Sum::call(terms, dims, /*keepdim=*/true, total_dtype);
  }

  [[nodiscard]] at::Scalar count() const {
    c10::SymInt count = 1;
    for (const int64_t dim : dims) count *= sizes[dim];
    return count;
  }
};

}  // namespace gpuops::reduce
