#include "ops/common/autograd.h"

#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include "ops/broadcast/checks.h"
#include "ops/broadcast/derivative.h"

namespace gpuops::broadcast {
namespace {

using DimList = std::vector<int64_t>;
using Sizes = std::vector<c10::SymInt>;

// The enums are saved as integers, which compiled autograd can pack.
int64_t code_of(Op op) { return static_cast<int64_t>(op); }
int64_t code_of(std::optional<Reducer> reducer) {
  return reducer ? static_cast<int64_t>(*reducer) : -1;
}
std::string_view reducer_name(int64_t code) { return code < 0 ? kNoReducer : kReducerNames[code]; }

bool has_tangents(const Inputs& inputs) { return std::ranges::any_of(inputs, has_tangent); }

variable_list list_of(const Inputs& inputs) { return {inputs.begin(), inputs.end()}; }

at::Tensor rounded(const at::Tensor& value, const at::Tensor& like) {
  return value.defined() ? value.to(like.scalar_type()) : value;
}

// Never a view of an input's tangent, which a later in-place operator would change.
void set_own_tangent(const at::Tensor& out, const at::Tensor& tangent) {
  set_tangent(out, tangent.reshape_symint(out.sym_sizes())
                       .to(out.scalar_type(), /*non_blocking=*/false, /*copy=*/true));
}

variable_list fused_formula(const Upstream& upstream, const at::Tensor& lhs, const at::Tensor& rhs,
                            const at::Tensor& weight, int64_t op, int64_t reducer,
                            const DimList& dims, bool keepdim) {
  const auto with_reduced_dims = [&](at::Tensor tensor) {
    if (keepdim) return tensor;
    for (const int64_t dim : dims) tensor = tensor.unsqueeze(dim);
    return tensor;
  };
  const InputMask mask = {upstream.needs[kLhs], upstream.needs[kRhs], upstream.needs[kWeight]};
  return list_of(wanted_of(
      BroadcastBackward::call(with_reduced_dims(upstream.grads[0]), lhs, rhs, if_defined(weight),
                              std::nullopt, kOpNames[op], reducer_name(reducer), dims, mask),
      mask));
}

// What a plain add or sub saves of an operand.
struct Outline {
  c10::SymIntArrayRef sizes;
  at::ScalarType dtype;
  bool is_subtracted = false;

  [[nodiscard]] bool takes_as_it_is(const at::Tensor& grad) const {
    return !is_subtracted && dtype == grad.scalar_type() && fills(sizes, grad.sym_sizes());
  }

  [[nodiscard]] at::Tensor gradient(at::Tensor grad) const {
    if (const DimSet axes = repeated_axes(sizes, grad.sym_sizes()); axes.any()) {
      const at::ScalarType total =
          widens_exactly(grad.scalar_type(), dtype) ? dtype : grad.scalar_type();
      grad = reduce::Sum::call(grad, at::IntArrayRef(listed(axes)), /*keepdim=*/true, total);
    }
    if (grad.dim() != std::ssize(sizes)) grad = grad.reshape_symint(sizes);
    return is_subtracted ? grad.to(dtype).neg() : grad.to(dtype);
  }

  // For _broadcast_backward, which then uses no operand's values.
  [[nodiscard]] at::Tensor stand_in(const at::Tensor& grad) const {
    const at::TensorOptions options = at::TensorOptions().dtype(dtype);
    return fills(sizes, grad.sym_sizes()) ? at::empty_like(grad, options)
                                          : grad.new_empty_symint(sizes, options);
  }
};

variable_list linear_formula(const Upstream& upstream, int64_t op, const Sizes& lhs_sizes,
                             at::ScalarType lhs_dtype, const Sizes& rhs_sizes,
                             at::ScalarType rhs_dtype) {
  const at::Tensor& grad = upstream.grads[0];
  const Outline lhs{lhs_sizes, lhs_dtype};
  const Outline rhs{rhs_sizes, rhs_dtype, op == code_of(Op::kSub)};
  const bool wants_both = upstream.needs[kLhs] && upstream.needs[kRhs];
  if (wants_both && !lhs.takes_as_it_is(grad) && !rhs.takes_as_it_is(grad)) {
    // One read of `grad` serves both.
    const InputGradients gradients =
        BroadcastBackward::call(grad, lhs.stand_in(grad), rhs.stand_in(grad), std::nullopt,
                                std::nullopt, kOpNames[op], kNoReducer, {}, {true, true, false});
    return {std::get<kLhs>(gradients), std::get<kRhs>(gradients)};
  }
  return {upstream.needs[kLhs] ? lhs.gradient(grad) : at::Tensor(),
          upstream.needs[kRhs] ? rhs.gradient(grad) : at::Tensor()};
}

void differentiate(const Call& call, const Inputs& inputs, const at::Tensor& out, bool keepdim) {
  if (!out.is_floating_point()) return;
  if (has_tangents(inputs)) {
    const Derivative derivative(call, transformed(inputs, without_tangent));
    set_own_tangent(out, derivative.push_forward(transformed(inputs, tangent_of)));
  }
  const auto& [lhs, rhs, weight] = inputs;
  if (!needs_backward(lhs, rhs, weight)) return;
  const char* name = call.reducer ? "GpuopsBroadcastReduceBackward" : "GpuopsBroadcastBackward";
  if (!call.reducer && (call.op == Op::kAdd || call.op == Op::kSub)) {
    record_backward<linear_formula>(name, {lhs, rhs}, {out}, code_of(call.op),
                                    lhs.sym_sizes().vec(), lhs.scalar_type(), rhs.sym_sizes().vec(),
                                    rhs.scalar_type());
    return;
  }
  record_backward<fused_formula>(name, list_of(inputs), {out}, lhs, rhs, weight, code_of(call.op),
                                 code_of(call.reducer), vector_of(call.axes), keepdim);
}

at::Tensor broadcast_autograd(c10::DispatchKeySet keys, const at::Tensor& lhs,
                              const at::Tensor& rhs, std::string_view op) {
  at::Tensor out = below_autograd<Broadcast>(keys, lhs, rhs, op);
  if (const Inputs inputs = inputs_of(lhs, rhs); std::ranges::any_of(inputs, is_differentiated)) {
    differentiate(parse_broadcast(inputs, op), inputs, out, /*keepdim=*/true);
  }
  return out;
}

at::Tensor reduce_autograd(c10::DispatchKeySet keys, const at::Tensor& lhs, const at::Tensor& rhs,
                           std::string_view op, std::string_view reducer, at::IntArrayRef dim,
                           bool keepdim, const OptionalTensor& weight) {
  at::Tensor out =
      below_autograd<BroadcastReduce>(keys, lhs, rhs, op, reducer, dim, keepdim, weight);
  if (const Inputs inputs = inputs_of(lhs, rhs, weight);
      std::ranges::any_of(inputs, is_differentiated)) {
    differentiate(parse_reduce(inputs, op, reducer, dim), inputs, out, keepdim);
  }
  return out;
}

// Gives the gradients of lhs, rhs, weight and grad.
variable_list second_formula(const Upstream& upstream, const at::Tensor& grad,
                             const at::Tensor& lhs, const at::Tensor& rhs, const at::Tensor& weight,
                             int64_t op, int64_t reducer, const DimList& dims) {
  const Inputs inputs = {lhs, rhs, weight};
  const Inputs moves = {upstream.grads[kLhs], upstream.grads[kRhs], upstream.grads[kWeight]};
  const InputMask mask = {upstream.needs[kLhs], upstream.needs[kRhs], upstream.needs[kWeight]};
  const Derivative derivative(
      parse_backward(grad, inputs, kOpNames[op], reducer_name(reducer), dims), inputs);
  const Inputs changes = derivative.gradient_changes(grad, moves, mask);
  return {rounded(changes[kLhs], lhs), rounded(changes[kRhs], rhs),
          rounded(changes[kWeight], weight),
          upstream.needs[kGrad] ? rounded(derivative.push_forward(moves), grad) : at::Tensor()};
}

void set_gradient_tangents(const Call& call, const at::Tensor& grad, const Inputs& inputs,
                           const Inputs& gradients, InputMask mask) {
  const Inputs primals = transformed(inputs, without_tangent);
  Inputs by_inputs;
  if (has_tangents(inputs)) {
    by_inputs = Derivative(call, primals)
                    .gradient_changes(without_tangent(grad), transformed(inputs, tangent_of), mask);
  }
  Inputs by_grad;
  if (const at::Tensor& tangent = tangent_of(grad); tangent.defined()) {
    by_grad = wanted_of(
        BroadcastBackward::call(tangent, primals[kLhs], primals[kRhs], if_defined(primals[kWeight]),
                                std::nullopt, name_of(call.op), name_of(call.reducer),
                                listed(call.axes), mask),
        mask);
  }
  for (const Slot slot : kInputs) {
    const at::Tensor tangent = plus(by_inputs[slot], by_grad[slot]);
    if (tangent.defined()) set_own_tangent(gradients[slot], tangent);
  }
}

InputGradients backward_autograd(c10::DispatchKeySet keys, const at::Tensor& grad,
                                 const at::Tensor& lhs, const at::Tensor& rhs,
                                 const OptionalTensor& weight, const OptionalTensor& result,
                                 std::string_view op, std::string_view reducer, at::IntArrayRef dim,
                                 InputMask mask) {
  InputGradients outputs = below_autograd<BroadcastBackward>(keys, grad, lhs, rhs, weight, result,
                                                             op, reducer, dim, mask);
  const Inputs inputs = inputs_of(lhs, rhs, weight);
  const bool is_recorded = needs_backward(grad, lhs, rhs, inputs[kWeight]);
  const bool is_dual = has_tangent(grad) || has_tangents(inputs);
  if (mask == InputMask{} || (!is_recorded && !is_dual)) return outputs;
  const Call call = parse_backward(grad, inputs, op, reducer, dim);
  const Inputs gradients = wanted_of(outputs, mask);
  if (is_dual) set_gradient_tangents(call, grad, inputs, gradients, mask);
  if (is_recorded) {
    record_backward<second_formula>("GpuopsBroadcastBackwardBackward",
                                    {lhs, rhs, inputs[kWeight], grad}, list_of(gradients), grad,
                                    lhs, rhs, inputs[kWeight], code_of(call.op),
                                    code_of(call.reducer), vector_of(call.axes));
  }
  return outputs;
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl(Broadcast::name, broadcast_autograd);
  m.impl(BroadcastReduce::name, reduce_autograd);
  m.impl(BroadcastBackward::name, backward_autograd);
}

}  // namespace gpuops::broadcast
