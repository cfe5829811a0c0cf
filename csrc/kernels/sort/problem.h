// A sort, as sizes, strides and pointers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/common/dim.h"
#include "kernels/common/dtype.h"

namespace gpuops::sort {

// Positions within a slice are 32-bit, with room to step past the end.
inline constexpr int64_t kMaxLength = INT32_MAX;

// The tensors of a call, which all have one shape. In place, a source is its own destination.
enum Slot : uint8_t { kSourceKeys, kKeys, kIndices, kSourceValues, kValues, kSlots };

struct Operand {
  void* data = nullptr;   // null for one that the call does not have
  int element_bytes = 0;  // 1, 2, 4 or 8, and for values also 16
};

using Dim = JointDim<kSlots>;

struct Problem {
  Dtype dtype;  // of the keys
  bool descending = false;
  bool is_in_place = false;
  std::array<Operand, kSlots> operands = {};
  std::vector<Dim> dims;  // in the tensors' order; none is empty
};

}  // namespace gpuops::sort
