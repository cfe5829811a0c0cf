// Under autocast on CUDA, PyTorch gives a square, a sum and a logsumexp in float32. On the CPU it
// changes none of the operators that a broadcast is made of.

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/ones.h>
#include <torch/library.h>

#include "ops/broadcast/checks.h"
#include "ops/broadcast/operators.h"
#include "ops/common/autograd.h"

namespace gpuops::broadcast {
namespace {

// Each element of an expanded tensor has a derivative of its own, which a cast of the distinct ones
// would lose. A wrapper may hide that one is wanted.
bool must_widen_in_full(const at::Tensor& input) {
  return !expanded_dims(input).empty() &&
         (is_differentiated(input) || at::isTensorSubclassLike(input));
}

c10::SymInt distinct_elements(const at::Tensor& input) {
  Shape sizes(input.sym_sizes().begin(), input.sym_sizes().end());
  for (const int64_t dim : expanded_dims(input)) sizes[dim] = 1;
  c10::SymInt count = 1;
  for (const c10::SymInt& size : sizes) count *= size;
  return count;
}

// Beside others, a 0-d operand does not count in promotion.
bool is_better_to_widen(const at::Tensor& a, const at::Tensor& b) {
  if ((a.dim() == 0) != (b.dim() == 0)) return b.dim() == 0;
  if (must_widen_in_full(a) != must_widen_in_full(b)) return must_widen_in_full(b);
  return TORCH_GUARD_OR_FALSE(distinct_elements(a).sym_lt(distinct_elements(b)));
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
  if (chosen == nullptr) return inputs;
  if (!must_widen_in_full(*chosen)) {
    *chosen = cast_distinct(*chosen, at::kFloat);
  } else if (call.reducer && !inputs[kWeight].defined()) {
    inputs[kWeight] = at::ones({1}, call.options(at::kFloat));
  } else {
    *chosen = chosen->to(at::kFloat);  // no larger than its gradient will be
  }
  return inputs;
}

at::Tensor broadcast_autocast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::AutocastCUDA);
  const Inputs given = inputs_of(lhs, rhs);
  const Inputs inputs = autocast(parse_broadcast(given, op), given);
  return Broadcast::call(inputs[kLhs], inputs[kRhs], op);
}

at::Tensor reduce_autocast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op,
                           std::string_view reducer, at::IntArrayRef dim, bool keepdim,
                           const OptionalTensor& weight) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::DispatchKey::AutocastCUDA);
  const Inputs given = inputs_of(lhs, rhs, weight);
  const Inputs inputs = autocast(parse_reduce(given, op, reducer, dim), given);
  return BroadcastReduce::call(inputs[kLhs], inputs[kRhs], op, reducer, dim, keepdim,
                               if_defined(inputs[kWeight]));
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, AutocastCUDA, m) {
  m.impl(Broadcast::name, broadcast_autocast);
  m.impl(BroadcastReduce::name, reduce_autocast);
}

}  // namespace gpuops::broadcast
