// A pool of several features is linear in the tables and in the weights, and so are the dots.

#include <ATen/OpMathType.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>

#include "ops/bags/features.h"
#include "ops/common/autograd.h"
#include "ops/common/scatter_operators.h"

namespace gpuops::bags {
namespace {

using Numbers = std::vector<int64_t>;

struct Lookup {
  const variable_list& tables;
  const at::Tensor& indices;
  const at::Tensor& offsets;
  const Numbers& features;
  const Numbers& means;

  [[nodiscard]] at::Tensor pool(const variable_list& rows, const at::Tensor& weights) const {
    return PoolTables::call(rows, indices, if_defined(offsets), features, means,
                            if_defined(weights));
  }

  // The dots and the stacked ids go feature by feature.
  [[nodiscard]] at::Tensor like_indices(const at::Tensor& flat) const {
    if (offsets.defined()) return flat;
    return flat.reshape_symint({indices.sym_size(1), indices.sym_size(0)}).t();
  }

  [[nodiscard]] at::Tensor dots(const at::Tensor& grad, const variable_list& rows) const {
    return TableDots::call(grad, rows, indices, if_defined(offsets), features);
  }

  // The dense gradients of the tables that `needs` asks for, from its start. Tables of one width
  // are stacked, and get theirs from one call.
  [[nodiscard]] variable_list gradients(const at::Tensor& grad, const at::Tensor& weights,
                                        std::vector<bool> needs) const {
    variable_list grads(needs.size());
    for (size_t first = 0; first < tables.size(); ++first) {
      if (!needs[first]) continue;
      std::vector<c10::SymInt> starts(tables.size(), -1);
      std::vector<size_t> stacked;
      c10::SymInt rows = 0;
      for (size_t table = first; table < tables.size(); ++table) {
        const c10::SymBool is_as_wide = tables[table].sym_size(1).sym_eq(tables[first].sym_size(1));
        if (!needs[table] || !TORCH_STATICALLY_KNOWN_TRUE(is_as_wide)) continue;
        needs[table] = false;
        stacked.push_back(table);
        starts[table] = rows;
        rows += tables[table].sym_size(0);
      }
      const at::Tensor stack = stacked_gradient(grad, weights, stacked, starts, rows);
      for (const size_t table : stacked) {
        if (stack.defined())
          grads[table] = stack.narrow_symint(0, starts[table], tables[table].sym_size(0));
      }
    }
    return grads;
  }

  // It has one more row, for the ids of other tables. Undefined if no feature uses the stack.
  [[nodiscard]] at::Tensor stacked_gradient(const at::Tensor& grad, const at::Tensor& weights,
                                            const std::vector<size_t>& stacked,
                                            const std::vector<c10::SymInt>& starts,
                                            const c10::SymInt& rows) const {
    std::vector<c10::SymInt> num_rows;
    std::vector<c10::SymInt> first_keys;
    std::vector<c10::SymInt> places;
    Numbers feature_means;
    variable_list columns;
    c10::SymInt column = 0;
    for (const int64_t table : features) {
      const c10::SymInt width = tables[table].sym_size(1);
      num_rows.push_back(tables[table].sym_size(0));
      first_keys.push_back(starts[table]);
      places.emplace_back(std::ssize(columns));
      feature_means.push_back(means[table]);
      if (std::ranges::count(stacked, table) > 0)
        columns.push_back(grad.narrow_symint(1, column, width));
      column += width;
    }
    if (columns.empty()) return {};
    const auto [keys, bags, shares] = StackIds::call(
        indices, if_defined(offsets), std::nullopt, num_rows, feature_means, first_keys, places,
        std::ssize(columns), rows, at::toOpMathType(grad.scalar_type()));
    OptionalTensor factors;
    if (weights.defined()) {
      factors = offsets.defined() ? weights : weights.t().flatten();
    } else if (offsets.defined() && std::ranges::count(feature_means, 0) < std::ssize(features)) {
      factors = shares;
    }
    return carry(at::stack(columns, 1).flatten(0, 1), bags, keys, rows + 1, "sum", factors);
  }
};

variable_list with_last(variable_list tensors, const at::Tensor& last) {
  tensors.push_back(last);
  return tensors;
}

// Empty if no table has one.
variable_list tangents_of(const variable_list& tables) {
  if (std::ranges::none_of(tables, has_tangent)) return {};
  variable_list tangents;
  for (const at::Tensor& table : tables) {
    tangents.push_back(has_tangent(table) ? tangent_of(table) : at::zeros_like(table));
  }
  return tangents;
}

variable_list primals_of(variable_list tables) {
  for (at::Tensor& table : tables) table = without_tangent(table);
  return tables;
}

void set_sum_as_tangent(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b) {
  if (a.defined() || b.defined()) set_tangent(out, !a.defined() ? b : b.defined() ? a.add(b) : a);
}

// Where only the tables' shapes are needed, an update between forward and backward is no fault.
variable_list shapes_of(variable_list tables) {
  const at::NoGradGuard no_history;
  const at::Tensor nothing = tables[0].new_empty({});
  for (at::Tensor& table : tables) table = nothing.expand_symint(table.sym_sizes());
  return tables;
}

variable_list pool_formula(const Upstream& upstream, const variable_list& tables,
                           const at::Tensor& indices, const at::Tensor& offsets,
                           const Numbers& features, const Numbers& means,
                           const at::Tensor& weights) {
  const Lookup lookup{tables, indices, offsets, features, means};
  variable_list grads = lookup.gradients(upstream.grads[0], weights, upstream.needs);
  if (upstream.needs.back())
    grads.back() = lookup.like_indices(lookup.dots(upstream.grads[0], tables));
  return grads;
}

at::Tensor pool_autograd(c10::DispatchKeySet keys, at::TensorList given, const at::Tensor& indices,
                         const OptionalTensor& offsets, Ints features, Ints means,
                         const OptionalTensor& per_sample_weights) {
  at::Tensor out = below_autograd<PoolTables>(keys, given, indices, offsets, features, means,
                                              per_sample_weights);
  const at::Tensor weights = or_undefined(per_sample_weights);
  const bool weights_have_tangent = weights.defined() && has_tangent(weights);
  const bool is_recorded = needs_backward(given, weights);
  if (!is_recorded && !weights_have_tangent && std::ranges::none_of(given, has_tangent)) return out;

  const variable_list tables = given.vec();
  const at::Tensor bounds = or_undefined(offsets);
  const Numbers of_features = features.vec();
  const Numbers of_tables = means.vec();
  if (is_recorded) {
    record_backward<pool_formula>("GpuopsEmbeddingTablesBackward", with_last(tables, weights),
                                  {out}, needs_backward(weights) ? tables : shapes_of(tables),
                                  indices, bounds, of_features, of_tables, weights);
  }
  const Lookup lookup{tables, indices, bounds, of_features, of_tables};
  const variable_list tangents = tangents_of(tables);
  set_sum_as_tangent(
      out,
      tangents.empty()
          ? at::Tensor()
          : lookup.pool(tangents, weights.defined() ? without_tangent(weights) : weights),
      weights_have_tangent ? lookup.pool(primals_of(tables), tangent_of(weights)) : at::Tensor());
  return out;
}

variable_list table_dots_formula(const Upstream& upstream, const variable_list& tables,
                                 const at::Tensor& indices, const at::Tensor& offsets,
                                 const Numbers& features, const at::Tensor& grad) {
  const Numbers sums(tables.size(), 0);
  const Lookup lookup{tables, indices, offsets, features, sums};
  const at::Tensor weights = lookup.like_indices(upstream.grads[0]);
  variable_list grads = lookup.gradients(grad, weights, upstream.needs);
  if (upstream.needs.back()) grads.back() = lookup.pool(tables, weights);
  return grads;
}

at::Tensor table_dots_autograd(c10::DispatchKeySet keys, const at::Tensor& grad,
                               at::TensorList given, const at::Tensor& indices,
                               const OptionalTensor& offsets, Ints features) {
  at::Tensor out = below_autograd<TableDots>(keys, grad, given, indices, offsets, features);
  const variable_list tables = given.vec();
  if (needs_backward(given, grad)) {
    record_backward<table_dots_formula>("GpuopsTableDotsBackward", with_last(tables, grad), {out},
                                        tables, indices, or_undefined(offsets), features.vec(),
                                        grad);
  }
  const auto dots = [&](const at::Tensor& of_bags, const variable_list& rows) {
    return TableDots::call(of_bags, rows, indices, offsets, features);
  };
  const variable_list tangents = tangents_of(tables);
  set_sum_as_tangent(out, tangents.empty() ? at::Tensor() : dots(without_tangent(grad), tangents),
                     has_tangent(grad) ? dots(tangent_of(grad), primals_of(tables)) : at::Tensor());
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl(PoolTables::name, pool_autograd);
  m.impl(TableDots::name, table_dots_autograd);
  // Its shares are not differentiated: the formulas above apply the weights themselves.
  m.impl(StackIds::name, torch::CppFunction::makeFallthrough());
}

}  // namespace gpuops::bags
