// The operators, written once over a backend that has these functions:
//
//   static at::Tensor dot(const Tensors& xs, const Tensors& ys, DotDtypes dtypes);
//   static void axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha);
//   static std::vector<at::Tensor> mm(const Tensors& lhs, const Tensors& rhs);
//
// They get checked arguments, and no list is empty.
#pragma once

#include <torch/library.h>

#include <vector>

#include "ops/aggregates/checks.h"

namespace gpuops::aggregates {

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(Dot::name, TORCH_FN(dot));
    m.impl(Axpy::name, TORCH_FN(axpy));
    m.impl(Mm::name, TORCH_FN(mm));
  }

 private:
  static at::Tensor dot(ListArgument x_list, ListArgument y_list, OptionalDtype dtype) {
    const Tensors xs(x_list);
    const Tensors ys(y_list);
    return Backend::dot(xs, ys, check_dot(xs, ys, dtype));
  }

  static void axpy(ListArgument y_list, ListArgument x_list, const at::Tensor& alpha) {
    const Tensors ys(y_list);
    const Tensors xs(x_list);
    check_axpy(ys, xs, alpha);
    if (!ys.empty()) Backend::axpy(ys, xs, alpha);
  }

  static std::vector<at::Tensor> mm(ListArgument lhs_list, ListArgument rhs_list) {
    const Tensors lhs(lhs_list);
    const Tensors rhs(rhs_list);
    check_mm(lhs, rhs);
    return lhs.empty() ? std::vector<at::Tensor>() : Backend::mm(lhs, rhs);
  }
};

}  // namespace gpuops::aggregates
