// The out-of-place operators as types, so that each layer of the dispatcher is written once for
// all.
#pragma once

#include <algorithm>
#include <string>
#include <tuple>

#include "ops/common/operator_handle.h"
#include "ops/reduce/checks.h"

namespace gpuops::reduce {

// A string literal as a template argument.
template <size_t kSize>
struct Name {
  consteval Name(const char (&literal)[kSize]) { std::ranges::copy(literal, text); }
  char text[kSize]{};
};

// `Args` are the parameters after `self`.
template <Name kName, auto kOp, typename Result, typename... Args>
struct Operator {
  static Reduction check(const at::Tensor& self, Args... args) {
    return check_call(kName.text, kOp, self, args...);
  }

  static const auto& handle() {
    static const auto op = [] {
      const std::string name = kName.text;
      const size_t dot = name.find('.');
      const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
      return find_operator<Result(const at::Tensor&, Args...)>(
          ("gpuops::" + name.substr(0, dot)).c_str(), overload.c_str());
    }();
    return op;
  }
};

using ValuesAndIndices = std::tuple<at::Tensor, at::Tensor>;

using Sum = Operator<"sum", Op::kSum, at::Tensor, OptionalDims, bool, OptionalDtype>;
using Mean = Operator<"mean", Op::kMean, at::Tensor, OptionalDims, bool, OptionalDtype>;
using Prod = Operator<"prod", Op::kProd, at::Tensor, OptionalDims, bool, OptionalDtype>;
using Amax = Operator<"amax", Op::kMax, at::Tensor, OptionalDims, bool>;
using Amin = Operator<"amin", Op::kMin, at::Tensor, OptionalDims, bool>;
using LogSumExp = Operator<"logsumexp", Op::kLogSumExp, at::Tensor, OptionalDims, bool>;
using Max = Operator<"max", TyingNans{Op::kMax}, at::Tensor>;
using Min = Operator<"min", TyingNans{Op::kMin}, at::Tensor>;
using MaxOver = Operator<"_max_over", TyingNans{Op::kMax}, at::Tensor, OptionalDims>;
using MinOver = Operator<"_min_over", TyingNans{Op::kMin}, at::Tensor, OptionalDims>;
using MaxDim = Operator<"max.dim", Op::kArgMax, ValuesAndIndices, int64_t, bool>;
using MinDim = Operator<"min.dim", Op::kArgMin, ValuesAndIndices, int64_t, bool>;
using ArgMax = Operator<"argmax", Op::kArgMax, at::Tensor, OptionalInt, bool>;
using ArgMin = Operator<"argmin", Op::kArgMin, at::Tensor, OptionalInt, bool>;
using Reduce = Operator<"reduce", nullptr, at::Tensor, std::string_view, OptionalDims, bool,
                        std::string_view, OptionalDtype, OptionalInt>;

void for_each_operator(const auto& visit) {
  const std::tuple<Sum, Mean, Prod, Amax, Amin, LogSumExp, Max, Min, MaxOver, MinOver, MaxDim,
                   MinDim, ArgMax, ArgMin, Reduce>
      operators;
  std::apply([&](auto... op) { (visit(op), ...); }, operators);
}

}  // namespace gpuops::reduce
