#pragma once

#include <tuple>

#include "gpuops/gpuops.h"
#include "ops/broadcast/call.h"
#include "ops/common/operator.h"

namespace gpuops::broadcast {

using InputGradients = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

using Broadcast = Operator<"broadcast", decltype(ops::broadcast)>;
using Accumulate = Operator<"broadcast_accumulate_", decltype(ops::broadcast_accumulate_)>;
using BroadcastReduce = Operator<"broadcast_reduce", decltype(ops::broadcast_reduce)>;
using ReduceAccumulate =
    Operator<"broadcast_reduce_accumulate_", decltype(ops::broadcast_reduce_accumulate_)>;
using BroadcastBackward =
    Operator<"_broadcast_backward",
             InputGradients(const at::Tensor&, const at::Tensor&, const at::Tensor&,
                            const OptionalTensor&, const OptionalTensor&, std::string_view,
                            std::string_view, at::IntArrayRef, InputMask)>;

// An operator cannot return None for a Tensor, so a gradient that is not wanted is an empty one.
inline Inputs wanted_of(const InputGradients& gradients, InputMask mask) {
  const auto& [lhs, rhs, weight] = gradients;
  const at::Tensor none;
  return {mask[kLhs] ? lhs : none, mask[kRhs] ? rhs : none, mask[kWeight] ? weight : none};
}

}  // namespace gpuops::broadcast
