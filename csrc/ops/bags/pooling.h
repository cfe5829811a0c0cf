#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/searchsorted.h>

#include "ops/bags/operators.h"
#include "ops/common/tables/selection.h"

namespace gpuops::bags {

// A call's bags define a form that is linear in each of a gradient, a table and per-sample weights:
// the sum over the ids of weight * dot(the bag's gradient, the id's row). Its three partial
// derivatives are `pool`, `scatter` and `dots`. Mixed dtypes meet in a common one.
struct Pooling {
  BagCall bags;
  c10::SymInt num_rows;

  [[nodiscard]] Pooling with_weights(const OptionalTensor& weights) const {
    Pooling other = *this;
    other.bags.per_sample_weights = weights;
    return other;
  }

  [[nodiscard]] at::Tensor pool(const at::Tensor& table) const {
    if (bags.is_max()) return winners_in(table);
    const at::Tensor weights = bags.per_sample_weights.value_or(table);
    const at::ScalarType dtype =
        is_wide_beside(weights, table) ? table.scalar_type() : common_dtype(table, weights);
    const at::Tensor rows = table.to(dtype);
    return Bag::call(rows, bags.indices, bags.offsets, bags.mode, weights_for(rows),
                     bags.include_last_offset, bags.padding_idx, false, false);
  }

  // The result is at least as precise as `wanted`, where the factors allow that.
  [[nodiscard]] at::Tensor dots(const at::Tensor& grad, const at::Tensor& table,
                                at::ScalarType wanted) const {
    const at::ScalarType dtype = common_dtype(grad, table);
    return Dots::call(grad.to(dtype), table.to(dtype), bags.indices, bags.offsets,
                      bags.include_last_offset, bags.padding_idx,
                      /*unrounded=*/wanted != dtype);
  }

  // Only scatter obeys scale_grad_by_freq. Its transposes are `pool` and `dots` of a scaled table.
  [[nodiscard]] at::Tensor scaled(const at::Tensor& table) const {
    if (!bags.scale_grad_by_freq) return table;
    const at::Tensor ones = bags.indices.new_ones_symint({bags.count(), 1}, at::kDouble);
    const Pooling counting{
        {bags.indices, bags.offsets, "sum", std::nullopt, bags.include_last_offset, std::nullopt},
        num_rows};
    const at::ScalarType exact = c10::promoteTypes(table.scalar_type(), at::kFloat);
    return table / counting.scatter(ones, exact).clamp_min(1);
  }

  [[nodiscard]] at::Tensor scatter(const at::Tensor& grad, at::ScalarType dtype) const {
    return scatter_with<Backward>(grad, dtype);
  }

  [[nodiscard]] at::Tensor scatter_coalesced(const at::Tensor& grad, at::ScalarType dtype) const {
    return scatter_with<SparseBackward>(grad, dtype);
  }

  // An uncoalesced gradient has a row for each id, so here a bag's gradient has to be expanded.
  [[nodiscard]] at::Tensor scatter_uncoalesced(const at::Tensor& grad, at::ScalarType dtype) const {
    const c10::SymInt count = bags.count();
    const OptionalId as_shard = 0;  // skips ids that are out of range
    const bool may_leave_ids = bags.has_last_offset() || count.maybe_as_int() == 0;
    at::Tensor ids = bags.indices.to(at::kLong);
    at::Tensor owners = bag_of_each_id();
    if (may_leave_ids) ids = ids.masked_fill(owners.lt(0) | owners.ge(count), -1);
    if (bags.padding_idx) owners = owners.masked_fill(ids.eq(*bags.padding_idx), -1);

    const at::ScalarType exact = c10::promoteTypes(grad.scalar_type(), dtype);
    at::Tensor shares =
        Selection{owners, count, std::nullopt, bags.mode == "mean", as_shard}.gather(
            grad.to(exact));
    if (bags.per_sample_weights) shares = shares * bags.per_sample_weights->unsqueeze(-1);
    return Selection{ids, num_rows, bags.padding_idx, bags.scale_grad_by_freq,
                     may_leave_ids ? as_shard : std::nullopt}
        .scatter_uncoalesced(shares, dtype);
  }

  void scatter_into(const at::Tensor& table, const at::Tensor& grad) const {
    ops::embedding_bag_accumulate_(table, grad, bags.indices, bags.offsets, bags.mode,
                                   bags.per_sample_weights, bags.include_last_offset,
                                   bags.padding_idx, bags.scale_grad_by_freq, 1.0, std::nullopt,
                                   bags.max_positions);
  }

  // Whether `test` holds for each of the form's tensors.
  [[nodiscard]] bool all_tensors(const auto& test) const {
    const auto passes = [&](const OptionalTensor& tensor) { return !tensor || test(*tensor); };
    return test(bags.indices) && passes(bags.offsets) && passes(bags.per_sample_weights) &&
           passes(bags.max_positions);
  }

 private:
  static at::ScalarType common_dtype(const at::Tensor& a, const at::Tensor& b) {
    return c10::promoteTypes(a.scalar_type(), b.scalar_type());
  }

  [[nodiscard]] OptionalTensor weights_for(const at::Tensor& rows) const {
    const OptionalTensor& weights = bags.per_sample_weights;
    return !weights || is_wide_beside(*weights, rows) ? weights : weights->to(rows.scalar_type());
  }

  template <typename Op>
  [[nodiscard]] at::Tensor scatter_with(const at::Tensor& grad, at::ScalarType dtype) const {
    return Op::call(grad, bags.indices, bags.offsets, num_rows, bags.mode, weights_for(grad),
                    bags.include_last_offset, bags.padding_idx, bags.scale_grad_by_freq, dtype,
                    bags.max_positions);
  }

  // Gathering from the ids' rows, and not from the table, keeps the next derivative deterministic.
  [[nodiscard]] at::Tensor winners_in(const at::Tensor& table) const {
    // An empty bag's position, -1, finds the zeros of an id in front that lies outside the shard.
    const at::Tensor ids = at::constant_pad_nd(bags.indices.flatten(), {1, 0}, -1);
    const at::Tensor rows =
        ops::embedding(table, ids, std::nullopt, false, false, /*row_offset=*/0);
    return rows.gather(0, bags.max_positions->to(at::kLong) + 1);
  }

  // Out of range for an id that lies in no bag.
  [[nodiscard]] at::Tensor bag_of_each_id() const {
    const at::Tensor steps =
        at::arange(bags.indices.sym_size(0), bags.indices.options().dtype(at::kLong));
    if (!bags.offsets) return steps.unsqueeze(1).expand_as(bags.indices);
    return at::searchsorted(bags.offsets->to(at::kLong).contiguous(), steps, /*out_int32=*/false,
                            /*right=*/true) -
           1;
  }
};

}  // namespace gpuops::bags
