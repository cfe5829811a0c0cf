// The scatters' private operators that the overrides call too. scatter/schema.cpp explains them.
#pragma once

#include "gpuops/gpuops.h"
#include "ops/common/operator.h"
#include "ops/common/optional_tensor.h"

namespace gpuops {

using Maybe = const OptionalTensor&;

using Carry = Operator<"_propagate",
                       at::Tensor(const at::Tensor&, Maybe, Maybe, c10::SymInt, std::string_view,
                                  Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, bool)>;
using ScatterInto = Operator<"_scatter_into_", void(const at::Tensor&, const at::Tensor&,
                                                    const at::Tensor&, std::string_view, bool)>;

// A Carry with no contest.
inline at::Tensor carry(const at::Tensor& x, Maybe source, const at::Tensor& target,
                        c10::SymInt size, std::string_view reduce, Maybe weight,
                        Maybe by_target = std::nullopt) {
  return Carry::call(x, source, target, std::move(size), reduce, weight, by_target,
                     /*by_source=*/{},
                     /*rivals=*/{}, /*rival_weight=*/{}, /*extremes=*/{}, /*is_reversed=*/false);
}

}  // namespace gpuops
