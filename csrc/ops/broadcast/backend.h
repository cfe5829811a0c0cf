// The operators, written once over a backend that has three functions:
//
//   static void map(const Call&, const Inputs&, const at::Tensor& out, bool adds_to_out);
//   static void reduce(const Call&, const Inputs&, const ReduceOutputs&);
//   static void gradients(const Call&, const Inputs&, const Spread&, const Inputs& gradients);
//
// They get a shape that is not empty, and tensors that broadcast to it, are on the call's device
// and have dtypes which widen exactly to the arithmetic's.
#pragma once

#include <ATen/ops/div.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/full.h>
#include <torch/library.h>

#include <limits>

#include "ops/broadcast/blocks.h"
#include "ops/broadcast/checks.h"
#include "ops/broadcast/results.h"
#include "ops/common/checks.h"
#include "ops/common/results.h"

namespace gpuops::broadcast {

struct ReduceOutputs {
  at::Tensor out;
  bool adds_to_out = false;
  at::Tensor total_shares;  // if wanted: see Reduction::total_shares
};

// How the results' gradient reaches the terms.
struct Spread {
  at::Tensor grad;
  at::Tensor result;  // the extreme term, unrounded; undefined for Share::kWhole
  Backward backward;
};

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(Broadcast::name, TORCH_FN(broadcast));
    m.impl(Accumulate::name, TORCH_FN(broadcast_accumulate));
    m.impl(BroadcastReduce::name, TORCH_FN(broadcast_reduce));
    m.impl(ReduceAccumulate::name, TORCH_FN(broadcast_reduce_accumulate));
    m.impl(BroadcastBackward::name, TORCH_FN(broadcast_backward));
  }

 private:
  static constexpr int64_t kMostTotalsAtOnce = 1 << 22;  // 32 MB

  static at::Tensor broadcast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op) {
    const Inputs inputs = inputs_of(lhs, rhs);
    const Call call = check_broadcast(inputs, op);
    at::Tensor out = empty_broadcast(call, inputs);
    if (wants_only_shapes(out)) return out;
    if (has_terms(call)) Backend::map(call, readable(call, inputs), out, /*adds_to_out=*/false);
    return out;
  }

  static void broadcast_accumulate(const at::Tensor& out, const at::Tensor& lhs,
                                   const at::Tensor& rhs, std::string_view op) {
    const Inputs inputs = inputs_of(lhs, rhs);
    const Call call = check_accumulate(out, inputs, op);
    if (wants_only_shapes(out)) return;
    if (has_terms(call)) Backend::map(call, readable(call, inputs), out, /*adds_to_out=*/true);
  }

  static at::Tensor broadcast_reduce(const at::Tensor& lhs, const at::Tensor& rhs,
                                     std::string_view op, std::string_view reducer,
                                     at::IntArrayRef dim, bool keepdim,
                                     const OptionalTensor& weight) {
    const Inputs inputs = inputs_of(lhs, rhs, weight);
    const Call call = check_reduce(inputs, op, reducer, dim);
    at::Tensor out = empty_reduced(call, keepdim);
    if (wants_only_shapes(out)) return out;
    if (has_terms(call)) {
      Backend::reduce(call, readable(call, inputs),
                      {keepdim ? out : out.view_symint(call.result_shape(/*keepdim=*/true))});
    } else if (out.numel() > 0) {
      out.fill_(result_of_no_terms(call));
    }
    return out;
  }

  static void broadcast_reduce_accumulate(const at::Tensor& out, const at::Tensor& lhs,
                                          const at::Tensor& rhs, std::string_view op,
                                          std::string_view reducer, const OptionalTensor& weight) {
    const Inputs inputs = inputs_of(lhs, rhs, weight);
    const Call call = check_reduce_accumulate(out, inputs, op, reducer);
    if (wants_only_shapes(out)) return;
    if (!has_terms(call)) {
      out.add_(result_of_no_terms(call));
      return;
    }
    // A reduction may assume that its operands do not change.
    const Inputs apart = transformed(readable(call, inputs), [&](const at::Tensor& input) {
      return !out.is_meta() && is_same_view(out, input) ? input.clone() : input;
    });
    Backend::reduce(call, apart, {.out = out, .adds_to_out = true});
  }

  static InputGradients broadcast_backward(const at::Tensor& grad, const at::Tensor& lhs,
                                           const at::Tensor& rhs, const OptionalTensor& weight,
                                           const OptionalTensor& result, std::string_view op,
                                           std::string_view reducer, at::IntArrayRef dim,
                                           InputMask mask) {
    const Inputs inputs = inputs_of(lhs, rhs, weight);
    const Call call = check_backward(grad, inputs, result, op, reducer, dim, mask);
    if (wants_only_shapes(grad)) return empty_gradients(call, inputs, mask);
    if (mask == InputMask{} || !has_terms(call)) {
      InputGradients zeros = empty_gradients(call, inputs, mask);
      std::apply([](const auto&... gradient) { (gradient.zero_(), ...); }, zeros);
      return zeros;
    }
    const Inputs operands = readable(call, inputs);
    const Spread spread = spread_of(call, operands, cast(grad, call.arithmetic()));
    InputGradients gradients = empty_gradients(call, inputs, mask);
    write_gradients(call, operands, spread, wanted_of(gradients, mask));
    return gradients;
  }

  static void write_gradients(const Call& call, const Inputs& inputs, const Spread& spread,
                              const Inputs& gradients) {
    const Inputs writable = transformed(gradients, [&](const at::Tensor& gradient) {
      if (accumulator_of(gradient.scalar_type()) == call.arithmetic()) return gradient;
      return at::empty_like(gradient, call.options(call.arithmetic()));
    });
    Backend::gradients(call, inputs, spread, writable);
    for (const Slot slot : kInputs) {
      if (!writable[slot].is_same(gradients[slot])) gradients[slot].copy_(writable[slot]);
    }
  }

  static Spread spread_of(const Call& call, const Inputs& inputs, const at::Tensor& grad) {
    const auto empty_unrounded = [&] {
      return at::empty(grad.sizes(), call.options(call.arithmetic()));
    };
    Spread spread{.grad = grad, .backward = {.share = call.share()}};
    if (call.reducer == Reducer::kMean) {
      spread.backward.scale = 1.0 / static_cast<double>(call.terms_per_result().expect_int());
    } else if (call.share() != Share::kWhole) {
      spread.grad = empty_unrounded();
      spread.result = empty_unrounded();
      divide_among_terms(call, Block(call.shape), inputs, grad, spread);
    }
    return spread;
  }

  // Finds the extreme terms, and divides `grad` by the sum of the terms' shares. Those sums would
  // outweigh a large result, so it is halved, outermost dim first.
  static void divide_among_terms(Call call, const Block& block, const Inputs& inputs,
                                 const at::Tensor& grad, const Spread& spread) {
    const at::Tensor result = block.of(spread.result);
    if (result.numel() > kMostTotalsAtOnce) {
      int64_t dim = 0;
      while (result.size(dim) == 1) ++dim;
      const auto [first, second] = block.split(dim, result.size(dim) / 2);
      divide_among_terms(call, first, inputs, grad, spread);
      divide_among_terms(call, second, inputs, grad, spread);
      return;
    }
    call.shape = block.sizes();
    const at::Tensor totals = at::empty(
        result.sizes(), call.options(call.gives_extremes() ? at::kLong : call.arithmetic()));
    Backend::reduce(call, block.of(inputs), {.out = result, .total_shares = totals});
    at::Tensor shares = block.of(spread.grad).copy_(totals);
    at::div_out(shares, block.of(grad), shares);
  }

  static bool has_terms(const Call& call) {
    return std::ranges::none_of(call.shape, [](const c10::SymInt& size) { return size == 0; });
  }

  static double result_of_no_terms(const Call& call) {
    if (call.reducer == Reducer::kMean) return std::numeric_limits<double>::quiet_NaN();
    return call.reducer == Reducer::kLogSumExp ? -std::numeric_limits<double>::infinity() : 0;
  }

  static Inputs readable(const Call& call, const Inputs& inputs) {
    return transformed_by_slot(inputs, [&](Slot slot, const at::Tensor& input) {
      const at::ScalarType dtype = call.dtype_to_read(slot, input);
      if (input.device() == call.device) return cast(input, dtype);
      // A 0-d CPU operand travels as a kernel's argument, which needs no synchronisation.
      return at::full({}, input.to(dtype).item(), call.options(dtype));
    });
  }

  // Casts only if that could change a value or the arithmetic.
  static at::Tensor cast(const at::Tensor& tensor, at::ScalarType dtype) {
    return widens_exactly(tensor.scalar_type(), dtype) ? tensor : cast_distinct(tensor, dtype);
  }
};

}  // namespace gpuops::broadcast
