// The out-of-place operators as types, so that each layer of the dispatcher is written once for
// all.
#pragma once

#include <tuple>

#include "ops/common/operator.h"
#include "ops/reduce/checks.h"

namespace gpuops::reduce {

// `Args` are the parameters after `self`.
template <Name kName, auto kOp, typename Result, typename... Args>
struct Reducing : Operator<kName, Result(const at::Tensor&, Args...)> {
  static Reduction parse(const at::Tensor& self, Args... args) {
    return parse_call(kName.text, kOp, self, args...);
  }
};

using ValuesAndIndices = std::tuple<at::Tensor, at::Tensor>;

using Sum = Reducing<"sum", Op::kSum, at::Tensor, OptionalDims, bool, OptionalDtype>;
using Mean = Reducing<"mean", Op::kMean, at::Tensor, OptionalDims, bool, OptionalDtype>;
using Prod = Reducing<"prod", Op::kProd, at::Tensor, OptionalDims, bool, OptionalDtype>;
using Amax = Reducing<"amax", Op::kMax, at::Tensor, OptionalDims, bool>;
using Amin = Reducing<"amin", Op::kMin, at::Tensor, OptionalDims, bool>;
using LogSumExp = Reducing<"logsumexp", Op::kLogSumExp, at::Tensor, OptionalDims, bool>;
using Max = Reducing<"max", TyingNans{Op::kMax}, at::Tensor>;
using Min = Reducing<"min", TyingNans{Op::kMin}, at::Tensor>;
using MaxOver = Reducing<"_max_over", TyingNans{Op::kMax}, at::Tensor, OptionalDims>;
using MinOver = Reducing<"_min_over", TyingNans{Op::kMin}, at::Tensor, OptionalDims>;
using MaxDim = Reducing<"max.dim", Op::kArgMax, ValuesAndIndices, int64_t, bool>;
using MinDim = Reducing<"min.dim", Op::kArgMin, ValuesAndIndices, int64_t, bool>;
using ArgMax = Reducing<"argmax", Op::kArgMax, at::Tensor, OptionalInt, bool>;
using ArgMin = Reducing<"argmin", Op::kArgMin, at::Tensor, OptionalInt, bool>;
using Reduce = Reducing<"reduce", nullptr, at::Tensor, std::string_view, OptionalDims, bool,
                        std::string_view, OptionalDtype, OptionalInt>;

using Accumulate = Operator<kAccumulate, void(const at::Tensor&, const at::Tensor&,
                                              std::string_view, std::string_view)>;
// An operator, to hide the depth of its tree from tracing with dynamic shapes.
using ProdOfOthers = Operator<"_prod_of_others", at::Tensor(const at::Tensor&, at::IntArrayRef)>;

void for_each_operator(const auto& visit) {
  const std::tuple<Sum, Mean, Prod, Amax, Amin, LogSumExp, Max, Min, MaxOver, MinOver, MaxDim,
                   MinDim, ArgMax, ArgMin, Reduce>
      operators;
  std::apply([&](auto... op) { (visit(op), ...); }, operators);
}

}  // namespace gpuops::reduce
