// The operators, written once over a backend that has these functions:
//
//   static at::Tensor dot(const Tensors& xs, const Tensors& ys, DotDtypes dtypes);
//   static void axpy(const Tensors& ys, const Tensors& xs, const at::Tensor& alpha);
//   static std::vector<at::Tensor> mm(const Tensors& lhs, const Tensors& rhs);
//   static at::Tensor word2vec(const Word2vecCall& call);
//
// Everything but the values of ids and offsets has been checked when they are called, and no list
// is empty.
#pragma once

#include <torch/library.h>

#include <vector>

#include "ops/aggregates/checks.h"

namespace gpuops::aggregates {

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(kDot, TORCH_FN(dot));
    m.impl(kAxpy, TORCH_FN(axpy));
    m.impl(kMm, TORCH_FN(mm));
    m.impl(kWord2vec, TORCH_FN(word2vec));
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

  static at::Tensor word2vec(const at::Tensor& w_in, const at::Tensor& w_out,
                             const at::Tensor& inputs, const at::Tensor& input_offsets,
                             const at::Tensor& targets, const at::Tensor& labels,
                             const at::Tensor& target_offsets, const at::Tensor& lr,
                             bool update_out) {
    const Word2vecCall call{w_in,   w_out,          inputs, input_offsets, targets,
                            labels, target_offsets, lr,     update_out};
    check_word2vec(call);
    return Backend::word2vec(call);
  }
};

}  // namespace gpuops::aggregates
