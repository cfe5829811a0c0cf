// What was selected stays selected nearby, so derivatives pass through the chosen elements and
// pairs alone.

#include "ops/common/autograd.h"

#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/value_selecting_reduction_backward.h>
#include <ATen/ops/where.h>

#include "ops/select/checks.h"

namespace gpuops::select {
namespace {

using Shape = std::vector<c10::SymInt>;

// No two indices of a slice are equal, so the scatter is deterministic.
variable_list topk_formula(const Upstream& upstream, const at::Tensor& indices, int64_t dim,
                           const Shape& shape) {
  return {at::value_selecting_reduction_backward_symint(upstream.grads[0], dim,
                                                        indices.to(at::kLong), shape,
                                                        /*keepdim=*/true)};
}

TensorPair topk_autograd(c10::DispatchKeySet keys, const at::Tensor& self, c10::SymInt k,
                         int64_t dim, bool largest, OptionalDtype index_dtype) {
  TensorPair out = below_autograd<TopKOp>(keys, self, std::move(k), dim, largest, index_dtype);
  const auto& [values, indices] = out;
  if (needs_backward(self)) {
    record_backward<topk_formula>("GpuopsTopkBackward", {self}, {values}, indices, dim,
                                  self.sym_sizes().vec());
  }
  if (has_tangent(self)) set_tangent(values, tangent_of(self).gather(dim, indices.to(at::kLong)));
  return out;
}

// Each query with each of its neighbours. Tensors of pairs are [..., n, k, width], in the type of
// sums.
class Pairs {
 public:
  Pairs(const at::Tensor& x, const at::Tensor& y, const at::Tensor& indices, Metric metric)
      : x_(x), y_(y), metric_(metric), summed_(at::toOpMathType(x.scalar_type())), rows_(indices) {
    if (y.dim() == 2) return;
    Shape batches = y.sym_sizes().vec();
    batches.end()[-1] = batches.end()[-2] = 1;
    const c10::SymInt count = c10::multiply_integers(batches);
    rows_ = indices + at::arange(count, indices.options()).view_symint(batches) * y.sym_size(-2);
  }

  [[nodiscard]] at::Tensor of_queries(const at::Tensor& like_x) const {
    return like_x.to(summed_).unsqueeze(-2);
  }

  [[nodiscard]] at::Tensor of_neighbours(const at::Tensor& like_y) const {
    return ops::embedding(like_y.flatten(0, -2), rows_).to(summed_);
  }

  // A distance's derivative by the query, times `factors`. But for a dot, that by the neighbour is
  // its negative. A distance of 0 has none, whatever the factor, and nor has an infinite l2.
  [[nodiscard]] at::Tensor slopes(const at::Tensor& factors) const {
    if (metric_ == Metric::kDot) return factors * of_neighbours(y_);
    const at::Tensor differences = of_queries(x_) - of_neighbours(y_);
    if (TORCH_GUARD_OR_FALSE(differences.sym_size(-1).sym_eq(0))) return factors * differences;
    const at::Tensor largest = at::linalg_vector_norm(differences.detach(), INFINITY, -1, true);
    if (metric_ == Metric::kL1) {
      const at::Tensor signs = at::where(differences.isnan(), differences, differences.sign());
      return factors.masked_fill(largest == 0, 0) * signs;
    }
    // Scaled, so that no square leaves the dtype's range.
    const at::Tensor is_flat = (largest == 0).logical_or(largest.isinf());
    const at::Tensor scaled = differences.masked_fill(is_flat, 1) / largest.masked_fill(is_flat, 1);
    const at::Tensor lengths = at::linalg_vector_norm(scaled, 2, -1, /*keepdim=*/true);
    return factors.masked_fill(is_flat, 0) / lengths * scaled;
  }

  [[nodiscard]] at::Tensor sum_by_query(const at::Tensor& of_pairs) const {
    return of_pairs.sum(-2).sum_to_size_symint(x_.sym_sizes());
  }

  [[nodiscard]] at::Tensor sum_by_neighbour(const at::Tensor& of_pairs) const {
    const c10::SymInt points = c10::multiply_integers(y_.sym_sizes().slice(0, y_.dim() - 1));
    const c10::SymInt pairs = rows_.sym_numel();
    return ops::scatter(of_pairs.reshape_symint({pairs, y_.sym_size(-1)}),
                        rows_.reshape_symint({pairs}), points)
        .view_symint(y_.sym_sizes());
  }

 private:
  at::Tensor x_;
  at::Tensor y_;
  Metric metric_;
  at::ScalarType summed_;
  at::Tensor rows_;  // of all y's batches together
};

variable_list nearest_formula(const Upstream& upstream, const at::Tensor& x, const at::Tensor& y,
                              const at::Tensor& indices, const std::string& metric_name) {
  const Metric metric = parse_metric(metric_name);
  const Pairs pairs(x, y, indices, metric);
  const at::Tensor grad = upstream.grads[0].unsqueeze(-1);
  const bool is_dot = metric == Metric::kDot;
  const at::Tensor pulls = upstream.needs[0] || !is_dot ? pairs.slopes(grad) : at::Tensor();
  variable_list grads(2);
  if (upstream.needs[0]) grads[0] = pairs.sum_by_query(pulls).to(x.scalar_type());
  if (upstream.needs[1]) {
    const at::Tensor sums = is_dot ? pairs.sum_by_neighbour(grad * pairs.of_queries(x))
                                   : -pairs.sum_by_neighbour(pulls);
    grads[1] = sums.to(y.scalar_type());
  }
  return grads;
}

at::Tensor nearest_tangent(const at::Tensor& x, const at::Tensor& y, const at::Tensor& indices,
                           Metric metric) {
  const Pairs pairs(without_tangent(x), without_tangent(y), indices, metric);
  const at::Tensor slopes = pairs.slopes(at::ones({}, x.options()));
  at::Tensor terms;
  if (has_tangent(x)) terms = slopes * pairs.of_queries(tangent_of(x));
  if (has_tangent(y)) {
    const at::Tensor own = metric == Metric::kDot ? pairs.of_queries(without_tangent(x)) : -slopes;
    const at::Tensor more = own * pairs.of_neighbours(tangent_of(y));
    terms = terms.defined() ? terms + more : more;
  }
  return terms.sum(-1).to(x.scalar_type());
}

TensorPair nearest_autograd(c10::DispatchKeySet keys, const at::Tensor& x, const at::Tensor& y,
                            c10::SymInt k, std::string_view metric) {
  TensorPair out = below_autograd<NearestOp>(keys, x, y, std::move(k), metric);
  const auto& [distances, indices] = out;
  if (needs_backward(x, y)) {
    record_backward<nearest_formula>("GpuopsNearestBackward", {x, y}, {distances}, x, y, indices,
                                     std::string(metric));
  }
  if (has_tangent(x) || has_tangent(y)) {
    set_tangent(distances, nearest_tangent(x, y, indices, parse_metric(metric)));
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl(TopKOp::name, topk_autograd);
  m.impl(NearestOp::name, nearest_autograd);
}

}  // namespace gpuops::select
