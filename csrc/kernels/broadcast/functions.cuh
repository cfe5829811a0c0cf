// The binary functions and their derivatives, with PyTorch's rules for ties and NaN.
#pragma once

#include "kernels/broadcast/problem.h"
#include "kernels/common/reducers.cuh"

namespace gpuops::broadcast {

template <typename T>
__device__ T negated(T value) {
  if constexpr (std::is_integral_v<T>) return -static_cast<uint64_t>(value);
  return -value;
}

// Never fused with its neighbours, so that every kernel gives a term the same bits.
template <Op kOp, typename T>
__device__ T apply(T lhs, T rhs) {
  const T difference = add(lhs, negated(rhs));
  if constexpr (kOp == Op::kAdd) return add(lhs, rhs);
  if constexpr (kOp == Op::kSub) return difference;
  if constexpr (kOp == Op::kMul) return multiply(lhs, rhs);
  if constexpr (kOp == Op::kDiv && !std::is_integral_v<T>) return lhs / rhs;
  if constexpr (kOp == Op::kMaximum) return maximum(lhs, rhs);
  if constexpr (kOp == Op::kMinimum) return minimum(lhs, rhs);
  if constexpr (kOp == Op::kAbsDiff) return abs(difference);
  return multiply(difference, difference);
}

// Within two ulps over the whole range. An exact quotient's branch would make the backward of a
// 16-bit division slower than its memory traffic.
__device__ inline float quick_quotient(float dividend, float divisor) {
  float quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(dividend), "f"(divisor));
  return quotient;
}
__device__ inline double quick_quotient(double dividend, double divisor) {
  return dividend / divisor;
}

// `grad` times the derivative by `own`, for the functions that commute.
template <Op kOp, typename T>
__device__ T pull_back(T grad, T own, T other) {
  if constexpr (kOp == Op::kAdd) return grad;
  if constexpr (kOp == Op::kMul) return grad * other;
  const T unless_beaten = grad * (own == other ? T{0.5} : T{1});
  if constexpr (kOp == Op::kMaximum) return own < other ? 0 : unless_beaten;
  if constexpr (kOp == Op::kMinimum) return own > other ? 0 : unless_beaten;
  if constexpr (kOp == Op::kAbsDiff)
    return grad * ((own > other ? T{1} : T{0}) - (own < other ? T{1} : T{0}));
  return (grad + grad) * (own - other);
}

template <typename T>
struct Gradients {
  T lhs;
  T rhs;
};

template <Op kOp, typename T>
__device__ Gradients<T> pull_back_both(T grad, T lhs, T rhs) {
  if constexpr (kOp == Op::kSub) {
    return {grad, -grad};
  } else if constexpr (kOp == Op::kDiv) {
    const T of_lhs = quick_quotient(grad, rhs);
    return {of_lhs, -of_lhs * quick_quotient(lhs, rhs)};
  } else {
    return {pull_back<kOp>(grad, lhs, rhs), pull_back<kOp>(grad, rhs, lhs)};
  }
}

// A product and not a choice, so that the infinite gradient of a NaN maximum gives NaN.
template <Share kShare, typename T>
__device__ T share_of(T grad, T term, T result) {
  if constexpr (kShare == Share::kIfEqual) return grad * (term == result ? T{1} : T{0});
  if constexpr (kShare == Share::kSoftmax) {
    return grad * LogSumExp<T>::decay(term == result ? 0 : result - term);
  }
  return grad;
}

// A term that has no share passes nothing on, though its slope may be infinite.
template <Share kShare, typename T>
__device__ T unless_left_out(T of_term, T gradient) {
  return kShare != Share::kWhole && of_term == 0 ? 0 : gradient;
}

// These call body<choice>(). The choice is made at run time, at the cost of a branch for many
// elements, which keeps the number of kernels down.

template <typename Body>
__device__ __forceinline__ void dispatch_commuting(Op op, const Body& body) {
  if (op == Op::kAdd) return body.template operator()<Op::kAdd>();
  if (op == Op::kMul) return body.template operator()<Op::kMul>();
  if (op == Op::kAbsDiff) return body.template operator()<Op::kAbsDiff>();
  if (op == Op::kSquaredDiff) return body.template operator()<Op::kSquaredDiff>();
  if (op == Op::kMaximum) return body.template operator()<Op::kMaximum>();
  body.template operator()<Op::kMinimum>();
}

template <typename Body>
__device__ __forceinline__ void dispatch_op(Op op, const Body& body) {
  if (op == Op::kDiv) return body.template operator()<Op::kDiv>();
  if (op == Op::kSub) return body.template operator()<Op::kSub>();
  dispatch_commuting(op, body);
}

template <typename Body>
__device__ __forceinline__ void dispatch_share(Share share, const Body& body) {
  if (share == Share::kWhole) return body.template operator()<Share::kWhole>();
  if (share == Share::kIfEqual) return body.template operator()<Share::kIfEqual>();
  body.template operator()<Share::kSoftmax>();
}

// lhs = op(lhs, rhs)
template <typename T, int kCount>
__device__ __forceinline__ void apply_to(T (&lhs)[kCount], const T (&rhs)[kCount], Op op) {
  dispatch_op(op, [&]<Op kOp>() {
#pragma unroll
    for (int i = 0; i < kCount; ++i) lhs[i] = apply<kOp>(lhs[i], rhs[i]);
  });
}

}  // namespace gpuops::broadcast
