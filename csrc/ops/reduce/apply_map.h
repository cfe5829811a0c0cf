#pragma once

#include "ops/reduce/call.h"

namespace gpuops::reduce {

// The elements that `op` combines, as the kernels see them: mapped in the accumulator's type.
inline at::Tensor apply_map(Op op, Map map, const at::Tensor& input) {
  if (map == Map::kIdentity && picks_an_element(op)) return input;  // comparing is exact
  at::Tensor wide = input.to(accumulator_of(input.scalar_type()));
  if (map == Map::kIdentity) return wide;
  return map == Map::kAbs ? wide.abs() : wide.mul(wide);
}

}  // namespace gpuops::reduce
