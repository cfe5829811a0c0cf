#pragma once

#include "gpuops/gpuops.h"
#include "ops/common/operator.h"

namespace gpuops::select {

using TensorPair = std::tuple<at::Tensor, at::Tensor>;
using OptionalDtype = std::optional<at::ScalarType>;

using TopKOp = Operator<"topk", decltype(ops::topk)>;
using NearestOp = Operator<"nearest", decltype(ops::nearest)>;

}  // namespace gpuops::select
