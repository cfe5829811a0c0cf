// A broadcast call, as sizes, strides and pointers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/common/dim.h"
#include "kernels/common/dtype.h"

namespace gpuops::broadcast {

enum class Op : uint8_t { kAdd, kSub, kMul, kDiv, kMaximum, kMinimum, kAbsDiff, kSquaredDiff };

// The tensors that a call may have. A forward writes kOut, and a backward any of the last three.
enum Slot : uint8_t {
  kLhs,
  kRhs,
  kWeight,
  kGrad,
  kResult,
  kOut,
  kLhsGrad = kOut,
  kRhsGrad,
  kWeightGrad,
  kSlots
};

struct Operand {
  void* data = nullptr;  // null for one that the call does not have
  Dtype dtype = Dtype::kFloat32;
};

using Dim = JointDim<kSlots>;

struct Problem {
  Op op;
  // kFloat32 takes operands of float16, bfloat16 and float32 in any mix, kFloat64 only its own, and
  // kInt64, which does not reduce or divide, those of int32 and int64.
  Dtype arithmetic;
  std::array<Operand, kSlots> operands = {};
  std::vector<Dim> dims;  // in the tensors' order; none is empty
};

enum class Reducer : uint8_t { kSum, kMean, kMax, kMin, kLogSumExp, kArgMax, kArgMin };

struct Reduction {
  Reducer reducer;
  bool adds_to_out = false;
  // If wanted, the sum of the terms' shares of each result, strided as kOut is. For kMax and kMin
  // that is an int64 count of ties. For kLogSumExp it has the arithmetic's dtype, as has kOut,
  // which then gets the largest term.
  void* total_shares = nullptr;
};

// What part of its output's gradient a term, weight * op(lhs, rhs), gets.
enum class Share : uint8_t {
  kWhole,
  kIfEqual,  // to kResult, the extreme term, which has the arithmetic's dtype and is not rounded
  kSoftmax,  // exp(term - kResult), and 1 for a term that equals an infinite kResult
};

struct Backward {
  Share share = Share::kWhole;
  double scale = 1.0;  // multiplies kGrad
};

}  // namespace gpuops::broadcast
