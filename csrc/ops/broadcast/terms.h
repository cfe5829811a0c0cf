// The terms, weight * op(lhs, rhs), and their derivatives, from ATen's differentiable operators.
// All tensors have the arithmetic's dtype. An undefined factor, tangent or derivative is zero.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>

#include "ops/broadcast/call.h"
#include "ops/reduce/softmax_shares.h"

namespace gpuops::broadcast {

inline at::Tensor plus(const at::Tensor& a, const at::Tensor& b) {
  if (!a.defined()) return b;
  return b.defined() ? a + b : a;
}

inline at::Tensor times(const at::Tensor& a, const at::Tensor& b) {
  return a.defined() && b.defined() ? a * b : at::Tensor();
}

class Terms {
 public:
  Terms(Op op, const Inputs& inputs)
      : op_(op), lhs_(inputs[kLhs]), rhs_(inputs[kRhs]), weight_(inputs[kWeight]) {}

  [[nodiscard]] at::Tensor values() const { return weighted(op_values()); }

  // In which proportions the terms share their result's gradient.
  [[nodiscard]] at::Tensor shares(Share share, const at::Tensor& extreme) const {
    return share == Share::kIfEqual ? values() == extreme
                                    : reduce::softmax_shares(values(), extreme);
  }

  // `factor` times the derivative by one operand.
  [[nodiscard]] at::Tensor times_slope(Slot slot, const at::Tensor& factor) const {
    if (!factor.defined()) return factor;
    return slot == kWeight ? factor * op_values() : times_op_slope(slot, weighted(factor));
  }

  // How the terms change as the operands move along `tangents`.
  [[nodiscard]] at::Tensor change(const Inputs& tangents) const {
    return plus(weighted(op_change(tangents)), times_slope(kWeight, tangents[kWeight]));
  }

  // How their derivative by one operand does.
  [[nodiscard]] at::Tensor slope_change(Slot slot, const Inputs& tangents) const {
    if (slot == kWeight) return op_change(tangents);
    return plus(weighted(op_slope_change(slot, tangents)), times_op_slope(slot, tangents[kWeight]));
  }

 private:
  [[nodiscard]] at::Tensor weighted(const at::Tensor& factor) const {
    return weight_.defined() ? times(weight_, factor) : factor;
  }

  [[nodiscard]] at::Tensor op_values() const {
    switch (op_) {
      case Op::kAdd:
        return lhs_ + rhs_;
      case Op::kSub:
        return lhs_ - rhs_;
      case Op::kMul:
        return lhs_ * rhs_;
      case Op::kDiv:
        return lhs_ / rhs_;
      case Op::kMaximum:
        return lhs_.maximum(rhs_);
      case Op::kMinimum:
        return lhs_.minimum(rhs_);
      case Op::kAbsDiff:
        return (lhs_ - rhs_).abs();
      default:
        return (lhs_ - rhs_).square();
    }
  }

  [[nodiscard]] at::Tensor times_op_slope(Slot slot, const at::Tensor& factor) const {
    if (!factor.defined()) return factor;
    const at::Tensor& own = slot == kLhs ? lhs_ : rhs_;
    const at::Tensor& other = slot == kLhs ? rhs_ : lhs_;
    switch (op_) {
      case Op::kAdd:
        return factor;
      case Op::kSub:
        return slot == kLhs ? factor : -factor;
      case Op::kMul:
        return factor * other;
      case Op::kDiv:
        return slot == kLhs ? factor / rhs_ : -factor * (lhs_ / rhs_ / rhs_);
      case Op::kMaximum:
        return at::where(own < other, 0, at::where(own == other, factor / 2, factor));
      case Op::kMinimum:
        return at::where(own > other, 0, at::where(own == other, factor / 2, factor));
      case Op::kAbsDiff:
        return factor * (own - other).sign();
      default:
        return factor * 2 * (own - other);
    }
  }

  [[nodiscard]] at::Tensor op_change(const Inputs& tangents) const {
    return plus(times_op_slope(kLhs, tangents[kLhs]), times_op_slope(kRhs, tangents[kRhs]));
  }

  [[nodiscard]] at::Tensor op_slope_change(Slot slot, const Inputs& tangents) const {
    const auto scaled = [](const at::Tensor& tangent, int factor) {
      return tangent.defined() ? tangent * factor : tangent;
    };
    const at::Tensor& of_own = tangents[slot];
    const at::Tensor& of_other = tangents[slot == kLhs ? kRhs : kLhs];
    if (op_ == Op::kMul) return of_other;
    if (op_ == Op::kSquaredDiff) return plus(scaled(of_own, 2), scaled(of_other, -2));
    if (op_ != Op::kDiv) return {};  // the others are linear piece by piece
    // The derivatives are 1 / rhs and -lhs / rhs^2.
    at::Tensor change = times_op_slope(kLhs, scaled(of_other, -1));
    if (slot == kRhs) change = plus(change, times_op_slope(kRhs, scaled(of_own, -2)));
    return change.defined() ? change / rhs_ : change;
  }

  Op op_;
  at::Tensor lhs_;
  at::Tensor rhs_;
  at::Tensor weight_;
};

}  // namespace gpuops::broadcast
