// The broadcast operators as callers see them: schemas, results' shapes (Meta) and C++ functions.

#include "gpuops/gpuops.h"
#include "ops/broadcast/checks.h"
#include "ops/broadcast/results.h"
#include "ops/common/define_operator.h"

namespace gpuops::broadcast {
namespace {

at::Tensor broadcast_meta(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op) {
  const Inputs inputs = inputs_of(lhs, rhs);
  return empty_broadcast(check_broadcast(inputs, op), inputs);
}

void accumulate_meta(const at::Tensor& out, const at::Tensor& lhs, const at::Tensor& rhs,
                     std::string_view op) {
  check_accumulate(out, inputs_of(lhs, rhs), op);
}

at::Tensor reduce_meta(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op,
                       std::string_view reducer, at::IntArrayRef dim, bool keepdim,
                       const OptionalTensor& weight) {
  return empty_reduced(check_reduce(inputs_of(lhs, rhs, weight), op, reducer, dim), keepdim);
}

void reduce_accumulate_meta(const at::Tensor& out, const at::Tensor& lhs, const at::Tensor& rhs,
                            std::string_view op, std::string_view reducer,
                            const OptionalTensor& weight) {
  check_reduce_accumulate(out, inputs_of(lhs, rhs, weight), op, reducer);
}

InputGradients backward_meta(const at::Tensor& grad, const at::Tensor& lhs, const at::Tensor& rhs,
                             const OptionalTensor& weight, const OptionalTensor& result,
                             std::string_view op, std::string_view reducer, at::IntArrayRef dim,
                             InputMask mask) {
  const Inputs inputs = inputs_of(lhs, rhs, weight);
  return empty_gradients(check_backward(grad, inputs, result, op, reducer, dim, mask), inputs,
                         mask);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(m, "broadcast(Tensor lhs, Tensor rhs, str op) -> Tensor");
  define_operator(m, "broadcast_accumulate_(Tensor(a!) out, Tensor lhs, Tensor rhs, str op) -> ()");
  define_operator(m,
                  "broadcast_reduce(Tensor lhs, Tensor rhs, str op, str reduce, int[1] dim, "
                  "bool keepdim=False, *, Tensor? weight=None) -> Tensor");
  define_operator(m,
                  "broadcast_reduce_accumulate_(Tensor(a!) out, Tensor lhs, Tensor rhs, str op, "
                  "str reduce, *, Tensor? weight=None) -> ()");
  // `result` is not read. Saved graphs of a backward pass it.
  define_operator(m,
                  "_broadcast_backward(Tensor grad, Tensor lhs, Tensor rhs, Tensor? weight, "
                  "Tensor? result, str op, str reduce, int[] dim, bool[3] output_mask) -> "
                  "(Tensor, Tensor, Tensor)");
}

TORCH_LIBRARY_IMPL(gpuops, Meta, m) {
  m.impl("broadcast", broadcast_meta);
  m.impl("broadcast_accumulate_", accumulate_meta);
  m.impl("broadcast_reduce", reduce_meta);
  m.impl("broadcast_reduce_accumulate_", reduce_accumulate_meta);
  m.impl("_broadcast_backward", backward_meta);
}

}  // namespace gpuops::broadcast

namespace gpuops::ops {

at::Tensor broadcast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op) {
  return gpuops::broadcast::broadcast_op().call(lhs, rhs, op);
}

void broadcast_accumulate_(const at::Tensor& out, const at::Tensor& lhs, const at::Tensor& rhs,
                           std::string_view op) {
  static const auto handle =
      find_operator<decltype(broadcast_accumulate_)>("gpuops::broadcast_accumulate_");
  handle.call(out, lhs, rhs, op);
}

at::Tensor broadcast_reduce(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op,
                            std::string_view reduce, at::IntArrayRef dim, bool keepdim,
                            const std::optional<at::Tensor>& weight) {
  return gpuops::broadcast::broadcast_reduce_op().call(lhs, rhs, op, reduce, dim, keepdim, weight);
}

void broadcast_reduce_accumulate_(const at::Tensor& out, const at::Tensor& lhs,
                                  const at::Tensor& rhs, std::string_view op,
                                  std::string_view reduce,
                                  const std::optional<at::Tensor>& weight) {
  static const auto handle =
      find_operator<decltype(broadcast_reduce_accumulate_)>("gpuops::broadcast_reduce_accumulate_");
  handle.call(out, lhs, rhs, op, reduce, weight);
}

}  // namespace gpuops::ops
