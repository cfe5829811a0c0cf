// The plans' view of a broadcast shape.
#pragma once

#include <optional>
#include <vector>

#include "kernels/broadcast/layouts.h"
#include "kernels/common/strided_layout.h"

namespace gpuops::broadcast {

// Innermost first, without those of size 1.
using Dims = std::vector<Dim>;

Dims dims_of(const Problem& problem);

// Moves the dims that `wanted` picks out of `dims`.
Dims take_if(Dims& dims, const auto& wanted) {
  Dims taken;
  for (const Dim& dim : dims) {
    if (wanted(dim)) taken.push_back(dim);
  }
  std::erase_if(dims, wanted);
  return taken;
}

// Moves the dim with the highest positive score out of `dims`, or returns one of size 1.
Dim take_best(Dims& dims, const auto& score) {
  auto best = dims.end();
  for (auto dim = dims.begin(); dim != dims.end(); ++dim) {
    if (score(*dim) > (best == dims.end() ? 0 : score(*best))) best = dim;
  }
  if (best == dims.end()) return {};
  const Dim taken = *best;
  dims.erase(best);
  return taken;
}

int64_t elements(const Dims& dims);

// Puts the shortest step of `slot` first, and dims where it takes none last.
Dims sorted_by(Slot slot, Dims dims);

// Joins neighbours through which every operand steps as through one dim.
Dims merged(const Dims& dims);

// Each of these three throws if more dims remain than it has room for.
IndexMap index_map(const Dims& dims, Slot slot);
JointLayout joint_layout(const Dims& dims);
StridedLayout strided_layout(const Dims& dims, Slot slot);

// For quads along `along`, whose start may also move along `across`.
Access access_of(const Operand& operand, Slot slot, const Dims& along, const Dims& across);

// The dtype that all these operands have, if the call has them and computes in float32.
std::optional<Dtype> common_dtype(const Problem& problem, const std::vector<Slot>& slots);

// The operand with the most bytes, which decides the order of the walk.
Slot largest_operand(const Problem& problem);

// How well a warp whose lanes lie along `dim` would use its loads, from 0 to 1.
double coalescing(const Problem& problem, const Dim& dim);

int64_t workspace_budget(const Problem& problem);

}  // namespace gpuops::broadcast
