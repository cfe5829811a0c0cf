// The bag, its backward and the dots are the three partial derivatives of one form (see Pooling),
// so the derivatives of each are the other two.

#include "ops/common/autograd.h"

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

#include <string>
#include <tuple>

#include "ops/bags/checks.h"
#include "ops/bags/pooling.h"
#include "ops/common/tables/gradient.h"

namespace gpuops::bags {
namespace {

// A factor is saved only if the other one needs a gradient, so that it may change otherwise.
at::Tensor saved_for(const at::Tensor& other, const at::Tensor& factor) {
  return needs_backward(other) ? factor : at::Tensor();
}

// Gives a formula its Pooling back, and then whatever else it saved.
template <auto kFormula, typename... Rest>
variable_list with_pooling(const Upstream& upstream, const at::Tensor& indices,
                           const at::Tensor& offsets, const std::string& mode,
                           bool include_last_offset, const OptionalId& padding_idx,
                           bool scale_grad_by_freq, const at::Tensor& max_positions,
                           const c10::SymInt& num_rows, const Rest&... rest) {
  const BagCall bags{indices,
                     if_defined(offsets),
                     mode,
                     std::nullopt,
                     include_last_offset,
                     padding_idx,
                     scale_grad_by_freq,
                     if_defined(max_positions)};
  return kFormula(upstream, Pooling{bags, num_rows}, rest...);
}

// Records `out` as a product of `first` and `second`, of which the second may be undefined.
template <auto kFormula, typename Base = torch::autograd::TraceableFunction, typename... Options>
void record_product(const char* name, const at::Tensor& out, const Pooling& pooling,
                    const at::Tensor& first, const at::Tensor& second, const Options&... options) {
  if (!needs_backward(first, second)) return;
  const BagCall& bags = pooling.bags;
  record_backward<with_pooling<kFormula, at::Tensor, at::Tensor, Options...>, Base>(
      name, {first, second}, {out}, bags.indices, or_undefined(bags.offsets),
      std::string(bags.mode), bags.include_last_offset, bags.padding_idx, bags.scale_grad_by_freq,
      or_undefined(bags.max_positions), pooling.num_rows, saved_for(second, first),
      saved_for(first, second), options...);
}

// The product rule. Each function takes its factor's tangent and the other factor.
void set_product_tangent(const at::Tensor& out, const at::Tensor& first, const at::Tensor& second,
                         const auto& along_first, const auto& along_second) {
  at::Tensor tangent;
  if (has_tangent(first)) {
    tangent = along_first(tangent_of(first), second.defined() ? without_tangent(second) : second);
  }
  if (second.defined() && has_tangent(second)) {
    const at::Tensor term = along_second(tangent_of(second), without_tangent(first));
    tangent = tangent.defined() ? tangent + term : term;
  }
  if (tangent.defined()) set_tangent(out, tangent.to(out.scalar_type()));
}

variable_list bag_formula(const Upstream& upstream, const Pooling& pooling, const at::Tensor& table,
                          const at::Tensor& weights, bool sparse, at::ScalarType dtype,
                          at::ScalarType weights_dtype) {
  variable_list grads(2);
  if (upstream.needs[1]) grads[1] = pooling.dots(upstream.grads[0], table, weights_dtype);
  if (upstream.needs[0]) {
    grads[0] = table_gradient(upstream, pooling.with_weights(if_defined(weights)), sparse, dtype);
  }
  return grads;
}

variable_list bag_backward_formula(const Upstream& upstream, const Pooling& pooling,
                                   const at::Tensor& grad, const at::Tensor& weights,
                                   at::ScalarType weights_dtype) {
  const at::Tensor table = pooling.scaled(upstream.grads[0]);
  variable_list grads(2);
  if (upstream.needs[0]) grads[0] = pooling.with_weights(if_defined(weights)).pool(table);
  if (upstream.needs[1]) grads[1] = pooling.dots(grad, table, weights_dtype);
  return grads;
}

variable_list bag_dots_formula(const Upstream& upstream, const Pooling& pooling,
                               const at::Tensor& grad, const at::Tensor& table) {
  const Pooling weighted = pooling.with_weights(upstream.grads[0]);
  variable_list grads(2);
  if (upstream.needs[0]) grads[0] = weighted.pool(table);
  if (upstream.needs[1]) grads[1] = weighted.scatter(grad, grad.scalar_type());
  return grads;
}

void differentiate_bag(const at::Tensor& out, const at::Tensor& weight, const BagCall& bags,
                       bool sparse) {
  const Pooling pooling{bags, weight.sym_size(0)};
  const at::Tensor weights = or_undefined(bags.per_sample_weights);
  record_product<bag_formula, TableNode>(
      "GpuopsEmbeddingBagBackward", out, pooling, weight, weights, sparse,
      needs_backward(weight) ? gradient_dtype_of(weight) : weight.scalar_type(),
      (weights.defined() ? weights : weight).scalar_type());
  set_product_tangent(
      out, weight, weights,
      [&](const at::Tensor& tangent, const at::Tensor& other) {
        return pooling.with_weights(if_defined(other)).pool(tangent);
      },
      [&](const at::Tensor& tangent, const at::Tensor& other) {
        return pooling.with_weights(tangent).pool(other);
      });
}

at::Tensor bag_autograd(c10::DispatchKeySet keys, const at::Tensor& weight,
                        const at::Tensor& indices, const OptionalTensor& offsets,
                        std::string_view mode, const OptionalTensor& per_sample_weights,
                        bool include_last_offset, OptionalId padding_idx, bool scale_grad_by_freq,
                        bool sparse) {
  const BagCall bags{indices,     offsets,           mode, per_sample_weights, include_last_offset,
                     padding_idx, scale_grad_by_freq};
  if (bags.is_max() && is_differentiated(weight)) {
    check_bag(Bag::name, weight, bags, sparse);  // the other operator does not see every option
    return std::get<0>(BagMax::call(weight, indices, offsets, include_last_offset, padding_idx));
  }
  at::Tensor out =
      below_autograd<Bag>(keys, weight, indices, offsets, mode, per_sample_weights,
                          include_last_offset, padding_idx, scale_grad_by_freq, sparse);
  differentiate_bag(out, weight, bags, sparse);
  return out;
}

std::tuple<at::Tensor, at::Tensor> bag_max_autograd(
    c10::DispatchKeySet keys, const at::Tensor& weight, const at::Tensor& indices,
    const OptionalTensor& offsets, bool include_last_offset, OptionalId padding_idx) {
  auto [values, positions] =
      below_autograd<BagMax>(keys, weight, indices, offsets, include_last_offset, padding_idx);
  const BagCall bags{indices,     offsets, "max",    std::nullopt, include_last_offset,
                     padding_idx, false,   positions};
  differentiate_bag(values, weight, bags, /*sparse=*/false);
  return {values, positions};
}

at::Tensor bag_backward_autograd(c10::DispatchKeySet keys, const at::Tensor& grad,
                                 const at::Tensor& indices, const OptionalTensor& offsets,
                                 c10::SymInt num_rows, std::string_view mode,
                                 const OptionalTensor& per_sample_weights, bool include_last_offset,
                                 OptionalId padding_idx, bool scale_grad_by_freq,
                                 std::optional<at::ScalarType> dtype,
                                 const OptionalTensor& max_positions) {
  at::Tensor out = below_autograd<Backward>(keys, grad, indices, offsets, num_rows, mode,
                                            per_sample_weights, include_last_offset, padding_idx,
                                            scale_grad_by_freq, dtype, max_positions);
  const BagCall bags{indices,
                     offsets,
                     mode,
                     per_sample_weights,
                     include_last_offset,
                     padding_idx,
                     scale_grad_by_freq,
                     max_positions};
  const Pooling pooling{bags, num_rows};
  const at::Tensor weights = or_undefined(per_sample_weights);
  record_product<bag_backward_formula>("GpuopsEmbeddingBagBackwardBackward", out, pooling, grad,
                                       weights, (weights.defined() ? weights : grad).scalar_type());
  const auto scatter = [&](const at::Tensor& rows, const at::Tensor& shares) {
    return pooling.with_weights(if_defined(shares)).scatter(rows, out.scalar_type());
  };
  set_product_tangent(
      out, grad, weights, scatter,
      [&](const at::Tensor& tangent, const at::Tensor& other) { return scatter(other, tangent); });
  return out;
}

at::Tensor bag_dots_autograd(c10::DispatchKeySet keys, const at::Tensor& grad,
                             const at::Tensor& weight, const at::Tensor& indices,
                             const OptionalTensor& offsets, bool include_last_offset,
                             OptionalId padding_idx, bool unrounded) {
  at::Tensor out = below_autograd<Dots>(keys, grad, weight, indices, offsets, include_last_offset,
                                        padding_idx, unrounded);
  const BagCall bags{indices, offsets, "sum", std::nullopt, include_last_offset, padding_idx};
  const Pooling pooling{bags, weight.sym_size(0)};
  record_product<bag_dots_formula>("GpuopsEmbeddingBagDotsBackward", out, pooling, grad, weight);
  set_product_tangent(
      out, grad, weight,
      [&](const at::Tensor& tangent, const at::Tensor& other) {
        return pooling.dots(tangent, other, out.scalar_type());
      },
      [&](const at::Tensor& tangent, const at::Tensor& other) {
        return pooling.dots(other, tangent, out.scalar_type());
      });
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl(Bag::name, bag_autograd);
  m.impl(BagMax::name, bag_max_autograd);
  m.impl(Backward::name, bag_backward_autograd);
  m.impl(SparseBackward::name, torch::autograd::autogradNotImplementedFallback());
  m.impl(Dots::name, bag_dots_autograd);
}

}  // namespace gpuops::bags
