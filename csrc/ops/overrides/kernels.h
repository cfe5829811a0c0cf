// The kernels that stand in for ATen's. Each hands a call that it declines to the original, which
// it knows as a plain function.
//
// None of them has state. So while another thread swaps kernels, a call gets ours or the original,
// and both stay valid.
#pragma once

#include <torch/library.h>

#include "ops/overrides/accumulation.h"
#include "ops/overrides/tables.h"

namespace gpuops::overrides {

// An accumulation's three forms. `Args` are the arguments between `self` and `out`.
template <Call kCall, auto kDescribe>
struct Forms;

template <Call kCall, typename... Args, Described (*kDescribe)(const at::Tensor&, Args...)>
struct Forms<kCall, kDescribe> {
  template <at::Tensor (*kOriginal)(const at::Tensor&, Args...)>
  static at::Tensor to_new(const at::Tensor& self, Args... args) {
    at::Tensor out;
    if (accumulate(kCall, kDescribe(self, args...), self, out)) return out;
    return kOriginal(self, args...);
  }

  template <at::Tensor& (*kOriginal)(at::Tensor&, Args...)>
  static at::Tensor& in_place(at::Tensor& self, Args... args) {
    return accumulate(kCall, kDescribe(self, args...), self, self) ? self
                                                                   : kOriginal(self, args...);
  }

  template <at::Tensor& (*kOriginal)(const at::Tensor&, Args..., at::Tensor&)>
  static at::Tensor& to_out(const at::Tensor& self, Args... args, at::Tensor& out) {
    if (accumulate(kCall, kDescribe(self, args...), self, out)) return out;
    return kOriginal(self, args..., out);
  }
};

inline bool is_given(const at::Tensor& result) { return result.defined(); }
inline bool is_given(const std::tuple<at::Tensor, at::Tensor>& results) {
  return std::get<0>(results).defined();
}

// A function that returns nothing defined when it declines.
template <auto kOurs>
struct Attempt;

template <typename Result, typename... Args, Result (*kOurs)(Args...)>
struct Attempt<kOurs> {
  template <Result (*kOriginal)(Args...)>
  static Result or_else(Args... args) {
    Result result = kOurs(args...);
    return is_given(result) ? std::move(result) : kOriginal(args...);
  }
};

}  // namespace gpuops::overrides

// Overrides what both devices do. `device` is the namespace of its originals, such as at::cpu.
// NOLINTBEGIN(bugprone-macro-parentheses): a namespace cannot be put in parentheses.
#define GPUOPS_OVERRIDE_ACCUMULATIONS(aten, device)                                             \
  using IndexAdd = Forms<Call::kIndexAdd, describe_index_add>;                                  \
  using IndexReduce = Forms<Call::kIndexReduce, describe_index_reduce>;                         \
  using ScatterAdd = Forms<Call::kScatterAdd, describe_scatter_add>;                            \
  using ScatterReduce = Forms<Call::kScatterReduce, describe_scatter_reduce>;                   \
  using Scatter = Forms<Call::kScatter, describe_scatter>;                                      \
  using IndexPut = Forms<Call::kIndexPut, describe_index_put>;                                  \
  using Put = Forms<Call::kPut, describe_put>;                                                  \
  aten.impl("index_add", TORCH_FN(IndexAdd::to_new<device::index_add>));                        \
  aten.impl("index_add_", TORCH_FN(IndexAdd::in_place<device::index_add_>));                    \
  aten.impl("index_add.out", TORCH_FN(IndexAdd::to_out<device::index_add_outf>));               \
  aten.impl("index_reduce", TORCH_FN(IndexReduce::to_new<device::index_reduce>));               \
  aten.impl("index_reduce_", TORCH_FN(IndexReduce::in_place<device::index_reduce_>));           \
  aten.impl("index_reduce.out", TORCH_FN(IndexReduce::to_out<device::index_reduce_outf>));      \
  aten.impl("scatter_add", TORCH_FN(ScatterAdd::to_new<device::scatter_add>));                  \
  aten.impl("scatter_add_", TORCH_FN(ScatterAdd::in_place<device::scatter_add_>));              \
  aten.impl("scatter_add.out", TORCH_FN(ScatterAdd::to_out<device::scatter_add_outf>));         \
  aten.impl("scatter_reduce.two", TORCH_FN(ScatterReduce::to_new<device::scatter_reduce>));     \
  aten.impl("scatter_reduce_.two", TORCH_FN(ScatterReduce::in_place<device::scatter_reduce_>)); \
  aten.impl("scatter_reduce.two_out",                                                           \
            TORCH_FN(ScatterReduce::to_out<device::scatter_reduce_outf>));                      \
  aten.impl("scatter.reduce", TORCH_FN(Scatter::to_new<device::scatter>));                      \
  aten.impl("scatter_.reduce", TORCH_FN(Scatter::in_place<device::scatter_>));                  \
  aten.impl("scatter.reduce_out", TORCH_FN(Scatter::to_out<device::scatter_outf>));             \
  aten.impl("_index_put_impl_", TORCH_FN(IndexPut::in_place<device::_index_put_impl_>));        \
  aten.impl("put_", TORCH_FN(Put::in_place<device::put_>));                                     \
  aten.impl(                                                                                    \
      "embedding_dense_backward",                                                               \
      TORCH_FN(Attempt<embedding_gradient>::or_else<device::embedding_dense_backward_symint>)); \
  aten.impl(                                                                                    \
      "_embedding_bag_dense_backward",                                                          \
      TORCH_FN(Attempt<bag_gradient>::or_else<device::_embedding_bag_dense_backward_symint>))
// NOLINTEND(bugprone-macro-parentheses)
