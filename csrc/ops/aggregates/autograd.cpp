// Both products are linear in each factor, so a factor's derivative needs only its partner.

#include "ops/common/autograd.h"

#include <ATen/Context.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/stack.h>
#include <torch/library.h>

#include <algorithm>
#include <vector>

#include "gpuops/gpuops.h"
#include "ops/aggregates/checks.h"
#include "ops/aggregates/operators.h"
#include "ops/common/list_release.h"

namespace gpuops::aggregates {
namespace {

using Positions = std::vector<int64_t>;

// A longer item's own launch costs less than zeroing its gradient and reading that back.
constexpr int64_t kMaxBatchedGradient = 1 << 20;

// A node's inputs are only the factors that need a gradient, those of the first list first.
struct Factors {
  Factors(const Tensors& firsts, const Tensors& seconds) {
    add(firsts, seconds);
    first_count = std::ssize(inputs);
    add(seconds, firsts);
  }

  void add(const Tensors& list, const Tensors& other) {
    for (size_t i = 0; i < list.size(); ++i) {
      if (!list[i].requires_grad()) continue;
      inputs.push_back(list[i]);
      partners.push_back(other[i]);
      dtypes.push_back(static_cast<int64_t>(list[i].scalar_type()));
      positions.push_back(static_cast<int64_t>(i));
    }
  }

  variable_list inputs;
  variable_list partners;
  std::vector<int64_t> dtypes;  // of the inputs, as integers, which compiled autograd can pack
  Positions positions;
  int64_t first_count;
};

bool has_tangents(ListArgument list) { return std::any_of(list.begin(), list.end(), has_tangent); }

// Whether nothing differentiates, batches or traces what is done with it.
bool is_plain(const at::Tensor& tensor) {
  return !c10::GradMode::is_enabled() && !at::isTensorSubclassLike(tensor) && !has_tangent(tensor);
}

// Items that take no part are empty, since picking their scales out would need a copy to the
// device.
variable_list empty_items(int64_t count, const at::Tensor& like) {
  variable_list items(count, at::empty({0}, like.options()));
  return items;
}

// The scale is not rounded to a half type first, where it could overflow.
at::Tensor scaled(const at::Tensor& partner, const at::Tensor& scale, at::ScalarType dtype) {
  const at::ScalarType wide = c10::promoteTypes(partner.scalar_type(), dtype);
  if (!c10::isReducedFloatingType(wide)) return partner.to(wide).mul(scale);
  return ops::broadcast(partner, scale, "mul");
}

// Each gradient is its partner times one element of the result's gradient.
variable_list dot_formula(const Upstream& upstream, const variable_list& partners,
                          const std::vector<int64_t>& dtypes, const Positions& positions,
                          int64_t first_count) {
  const at::Tensor& grad = upstream.grads[0];
  const auto dtype_of_input = [&](size_t i) { return static_cast<at::ScalarType>(dtypes[i]); };
  variable_list grads(partners.size());
  const auto add_batched = [&](int64_t begin, int64_t end) {
    if (begin == end) return;
    variable_list sums = empty_items(grad.size(0), grad);
    variable_list terms = sums;
    for (int64_t i = begin; i < end; ++i) {
      const at::Tensor& partner = partners[i];
      if (!upstream.needs[i] || !is_plain(partner) || partner.numel() > kMaxBatchedGradient ||
          partner.scalar_type() != dtype_of_input(i))
        continue;
      sums[positions[i]] = grads[i] = at::empty_like(partner);
      terms[positions[i]] = partner;
    }
    at::_foreach_zero_(sums);
    Axpy::call(sums, terms, grad);
  };
  if (is_plain(grad)) {
    add_batched(0, first_count);
    add_batched(first_count, std::ssize(partners));
  }

  variable_list scales;
  for (size_t i = 0; i < grads.size(); ++i) {
    if (!upstream.needs[i] || grads[i].defined()) continue;
    if (scales.empty()) scales = grad.unbind();
    grads[i] = scaled(partners[i], scales[positions[i]], dtype_of_input(i));
  }
  return grads;
}

// What the tangents of one list contribute. Undefined if it has none.
at::Tensor dot_tangent(ListArgument list, ListArgument other, const at::Tensor& out) {
  if (!has_tangents(list)) return {};
  const Tensors factors(list);
  const Tensors partners(other);
  variable_list tangents = empty_items(static_cast<int64_t>(factors.size()), out);
  variable_list primals = tangents;
  for (size_t i = 0; i < factors.size(); ++i) {
    if (!has_tangent(factors[i])) continue;
    tangents[i] = tangent_of(factors[i]);
    primals[i] = without_tangent(partners[i]);
  }
  return Dot::call(tangents, primals, out.scalar_type());
}

at::Tensor sum_of_defined(const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() && b.defined()) return a.add(b);
  return a.defined() ? a : b;
}

at::Tensor dot_autograd(c10::DispatchKeySet keys, ListArgument xs, ListArgument ys,
                        OptionalDtype dtype) {
  at::Tensor out = below_autograd<Dot>(keys, xs, ys, dtype);
  if (needs_backward(xs, ys)) {
    const Factors factors{Tensors(xs), Tensors(ys)};
    record_backward<dot_formula>("GpuopsMultiDotBackward", factors.inputs, {out}, factors.partners,
                                 factors.dtypes, factors.positions, factors.first_count);
  }
  const at::Tensor tangent = sum_of_defined(dot_tangent(xs, ys, out), dot_tangent(ys, xs, out));
  if (tangent.defined()) set_tangent(out, tangent);
  return out;
}

// Gathers products for one call of multi_mm, each with the slot to which it is added.
class ProductSums {
 public:
  explicit ProductSums(size_t slots) : slot_count_(slots) {}

  void add(size_t slot, at::Tensor lhs, at::Tensor rhs) {
    slots_.push_back(slot);
    lhs_.push_back(std::move(lhs));
    rhs_.push_back(std::move(rhs));
  }

  // A slot without a product is undefined.
  [[nodiscard]] variable_list compute() const {
    variable_list sums(slot_count_);
    if (slots_.empty()) return sums;
    const variable_list products = Mm::call(lhs_, rhs_);
    for (size_t i = 0; i < slots_.size(); ++i) {
      sums[slots_[i]] = sum_of_defined(sums[slots_[i]], products[i]);
    }
    return sums;
  }

 private:
  size_t slot_count_;
  std::vector<size_t> slots_;
  variable_list lhs_;
  variable_list rhs_;
};

// `outputs` has each input's place among the node's outputs.
variable_list mm_formula(const Upstream& upstream, const variable_list& partners,
                         const Positions& outputs, int64_t lhs_count) {
  ProductSums grads(partners.size());
  for (int64_t i = 0; i < std::ssize(partners); ++i) {
    const at::Tensor& grad = upstream.grads[outputs[i]];
    if (!upstream.needs[i] || !grad.defined()) continue;
    if (i < lhs_count) {
      grads.add(i, grad, partners[i].t());
    } else {
      grads.add(i, partners[i].t(), grad);
    }
  }
  return grads.compute();
}

// A product needs a gradient only if one of its own factors does.
void record_mm(const Tensors& lhs, const Tensors& rhs, const variable_list& outs) {
  variable_list outputs;
  Positions places(outs.size());
  for (size_t i = 0; i < outs.size(); ++i) {
    places[i] = std::ssize(outputs);
    if (lhs[i].requires_grad() || rhs[i].requires_grad()) outputs.push_back(outs[i]);
  }
  Factors factors(lhs, rhs);
  for (int64_t& position : factors.positions) position = places[position];
  record_backward<mm_formula>("GpuopsMultiMmBackward", factors.inputs, outputs, factors.partners,
                              factors.positions, factors.first_count);
}

void set_mm_tangents(const Tensors& lhs, const Tensors& rhs, const variable_list& outs) {
  ProductSums terms(outs.size());
  for (size_t i = 0; i < outs.size(); ++i) {
    const at::ScalarType dtype = outs[i].scalar_type();
    if (has_tangent(lhs[i])) terms.add(i, tangent_of(lhs[i]).to(dtype), without_tangent(rhs[i]));
    if (has_tangent(rhs[i])) terms.add(i, without_tangent(lhs[i]), tangent_of(rhs[i]).to(dtype));
  }
  const variable_list tangents = terms.compute();
  for (size_t i = 0; i < outs.size(); ++i) {
    if (tangents[i].defined()) set_tangent(outs[i], tangents[i]);
  }
}

variable_list mm_autograd(c10::DispatchKeySet keys, ListArgument lhs, ListArgument rhs) {
  variable_list outs = below_autograd<Mm>(keys, lhs, rhs);
  if (needs_backward(lhs, rhs)) record_mm(Tensors(lhs), Tensors(rhs), outs);
  if (has_tangents(lhs) || has_tangents(rhs)) set_mm_tangents(Tensors(lhs), Tensors(rhs), outs);
  return outs;
}

// autograd.grad(is_grads_batched=True) and vectorised Jacobians use an older vmap, whose fallback
// takes no lists. The two kernels below serve only them.

variable_list item_by_item(ListArgument firsts, ListArgument seconds, const auto& combine) {
  variable_list outs(firsts.size());
  std::transform(firsts.begin(), firsts.end(), seconds.begin(), outs.begin(), combine);
  return outs;
}

at::Tensor dot_batched(ListArgument xs, ListArgument ys, OptionalDtype dtype) {
  const DotDtypes dtypes = check_dot(Tensors(xs), Tensors(ys), dtype);
  return at::stack(item_by_item(xs, ys, [&](const at::Tensor& x, const at::Tensor& y) {
    return x.to(at::toOpMathType(dtypes.of_item(x, y))).mul(y).sum().to(dtypes.result);
  }));
}

variable_list mm_batched(ListArgument lhs, ListArgument rhs) {
  const at::NoTF32Guard true_float32;
  return item_by_item(lhs, rhs, [](const at::Tensor& a, const at::Tensor& b) { return a.mm(b); });
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl(Dot::name,
         torch::CppFunction::makeFromBoxedFunction<&call_and_release_lists<dot_autograd>>());
  m.impl(Mm::name,
         torch::CppFunction::makeFromBoxedFunction<&call_and_release_lists<mm_autograd>>());
}

TORCH_LIBRARY_IMPL(gpuops, Negative, m) {
  for (const char* op : {Dot::name, Mm::name}) m.impl(op, resolve_negation());
}

TORCH_LIBRARY_IMPL(gpuops, Batched, m) {
  m.impl(Dot::name, dot_batched);
  m.impl(Mm::name, mm_batched);
}

}  // namespace gpuops::aggregates
