#pragma once

#include "ops/aggregates/call.h"
#include "ops/common/operator.h"

namespace gpuops::aggregates {

using Dot = Operator<"multi_dot", at::Tensor(ListArgument, ListArgument, OptionalDtype)>;
using Axpy = Operator<"multi_axpy_", void(ListArgument, ListArgument, const at::Tensor&)>;
using Mm = Operator<"multi_mm", std::vector<at::Tensor>(ListArgument, ListArgument)>;

}  // namespace gpuops::aggregates
