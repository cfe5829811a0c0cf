// The broadcast operators as callers see them: schemas and C++ functions.

#include "ops/broadcast/operators.h"

namespace gpuops::broadcast {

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

}  // namespace gpuops::broadcast

namespace gpuops::ops {

at::Tensor broadcast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op) {
  return gpuops::broadcast::Broadcast::call(lhs, rhs, op);
}

void broadcast_accumulate_(const at::Tensor& out, const at::Tensor& lhs, const at::Tensor& rhs,
                           std::string_view op) {
  gpuops::broadcast::Accumulate::call(out, lhs, rhs, op);
}

at::Tensor broadcast_reduce(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op,
                            std::string_view reduce, at::IntArrayRef dim, bool keepdim,
                            const std::optional<at::Tensor>& weight) {
  return gpuops::broadcast::BroadcastReduce::call(lhs, rhs, op, reduce, dim, keepdim, weight);
}

void broadcast_reduce_accumulate_(const at::Tensor& out, const at::Tensor& lhs,
                                  const at::Tensor& rhs, std::string_view op,
                                  std::string_view reduce,
                                  const std::optional<at::Tensor>& weight) {
  gpuops::broadcast::ReduceAccumulate::call(out, lhs, rhs, op, reduce, weight);
}

}  // namespace gpuops::ops
