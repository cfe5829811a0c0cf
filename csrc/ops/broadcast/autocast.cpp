// Under autocast on CUDA, PyTorch gives a square, a sum and a logsumexp in float32. On the CPU it
// changes none of the operators that a broadcast is made of.

#include <torch/library.h>

#include "ops/broadcast/checks.h"
#include "ops/broadcast/operators.h"

namespace gpuops::broadcast {
namespace {

// Beside others, a 0-d operand does not count in promotion.
bool is_better_to_widen(const at::Tensor& a, const at::Tensor& b) {
  if ((a.dim() == 0) != (b.dim() == 0)) return b.dim() == 0;
  return TORCH_GUARD_OR_FALSE(a.sym_numel().sym_lt(b.sym_numel()));
}

// One float32 operand promotes the others, which are then read without a copy.
Inputs autocast(const Call& call, Inputs inputs) {
  const bool is_listed = call.op == Op::kSquaredDiff || call.reducer == Reducer::kSum ||
                         call.reducer == Reducer::kLogSumExp;
  const bool is_half = call.dtype == at::kHalf || call.dtype == at::kBFloat16;
  if (!is_listed || !is_half || call.gives_indices()) return inputs;
  at::Tensor* chosen = nullptr;
  for (at::Tensor& input : inputs) {
    if (!input.defined() || input.scalar_type() != call.dtype) continue;
    if (chosen == nullptr || is_better_to_widen(input, *chosen)) chosen = &input;
  }
  if (chosen != nullptr) *chosen = chosen->to(at::kFloat);
  return inputs;
}

at::Tensor broadcast_autocast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::AutocastCUDA);
  const Inputs given = inputs_of(lhs, rhs);
  const Inputs inputs = autocast(check_broadcast(given, op), given);
  return broadcast_op().call(inputs[kLhs], inputs[kRhs], op);
}

at::Tensor reduce_autocast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op,
                           std::string_view reducer, at::IntArrayRef dim, bool keepdim,
                           const OptionalTensor& weight) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::AutocastCUDA);
  const Inputs given = inputs_of(lhs, rhs, weight);
  const Inputs inputs = autocast(check_reduce(given, op, reducer, dim), given);
  return broadcast_reduce_op().call(inputs[kLhs], inputs[kRhs], op, reducer, dim, keepdim,
                                    if_defined(inputs[kWeight]));
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, AutocastCUDA, m) {
  m.impl("broadcast", broadcast_autocast);
  m.impl("broadcast_reduce", reduce_autocast);
}

}  // namespace gpuops::broadcast
