#pragma once

#include "kernels/select/problem.h"
#include "ops/select/operators.h"

namespace gpuops::select {

// Returns the shape of the results.
at::SymDimVector check_topk(const at::Tensor& self, const c10::SymInt& k, int64_t dim,
                            at::ScalarType index_dtype);
at::SymDimVector check_nearest(const at::Tensor& x, const at::Tensor& y, const c10::SymInt& k);

Metric parse_metric(std::string_view name);

}  // namespace gpuops::select
