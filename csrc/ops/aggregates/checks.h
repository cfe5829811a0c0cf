// Everything about a call that can be checked without reading the tensors' values.
#pragma once

#include "ops/aggregates/operators.h"

namespace gpuops::aggregates {

DotDtypes check_dot(const Tensors& xs, const Tensors& ys, OptionalDtype dtype);
void check_axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha);
void check_mm(const Tensors& lhs, const Tensors& rhs);

}  // namespace gpuops::aggregates
