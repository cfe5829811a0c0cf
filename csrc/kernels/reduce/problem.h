// A reduction, as sizes, strides and pointers.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/common/dim.h"
#include "kernels/common/dtype.h"

namespace gpuops::reduce {

enum class Op : uint8_t { kSum, kMean, kProd, kMax, kMin, kLogSumExp, kArgMax, kArgMin };

constexpr bool gives_indices(Op op) { return op == Op::kArgMax || op == Op::kArgMin; }

// Whether the reducer is exact, so that the order of brackets cannot show.
constexpr bool is_associative(Op op, Dtype dtype) {
  return gives_indices(op) || op == Op::kMax || op == Op::kMin || !is_floating(dtype);
}

// Applied to each element, in the accumulator's type.
enum class Map : uint8_t { kIdentity, kAbs, kSquare };

enum Slot : uint8_t { kIn, kOut, kSlots };
using Dim = JointDim<kSlots>;

struct Problem {
  std::span<const Dim> dims;  // in the tensor's order; at most 64
  Op op;
  Dtype dtype;        // the input's; floating-point for kMean and kLogSumExp
  uintptr_t address;  // the input's, for its alignment
  int64_t splits;     // the most blocks for an output, or 0 to let the plan choose
};

struct Operands {
  const void* in;
  Map map = Map::kIdentity;
  // Of the input's or the accumulator's type. May be null for kArgMax and kArgMin.
  void* out;
  Dtype out_dtype;
  bool adds_to_out = false;
  int64_t* indices = nullptr;  // for kArgMax and kArgMin; strided as `out` is
};

}  // namespace gpuops::reduce
