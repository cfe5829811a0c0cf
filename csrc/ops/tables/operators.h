#pragma once

#include "ops/common/operator.h"
#include "ops/common/optional_tensor.h"

namespace gpuops::tables {

using OptionalTensors = c10::List<OptionalTensor>;

using Update =
    Operator<"_update_tables_",
             void(at::TensorList, at::TensorList, at::TensorList, const OptionalTensors&,
                  c10::SymIntArrayRef, at::IntArrayRef, const at::Tensor&, const at::Tensor&,
                  c10::SymInt, const at::Tensor&, int64_t, const OptionalTensor&, std::string_view,
                  double, const OptionalTensor&, double, double, double, double, bool, bool)>;

}  // namespace gpuops::tables
