#include <ATen/OpMathType.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/view_as_real.h>

#include "ops/common/overlap.h"
#include "ops/common/results.h"
#include "ops/common/scatter_operators.h"
#include "ops/overrides/judge.h"
#include "ops/overrides/rows.h"

namespace gpuops::overrides {
namespace {

// Complex numbers become a last dim of two.
void split_into_pairs(Accumulation& sum) {
  sum.values = at::view_as_real(sum.values);
  sum.walked.push_back(std::ssize(sum.shape));
  sum.shape.push_back(2);
  for (auto& index : sum.indices) {
    index.values = index.values.unsqueeze(-1).expand(sum.values.sizes());
  }
}

Verdict judge_result(const Accumulation& accumulation, const at::Tensor& self,
                     const at::Tensor& out) {
  if (accumulation.values.numel() == 0) return Verdict::kNothingMeets;
  if (self.numel() == 0) return Verdict::kArguments;
  if (!out.defined()) return Verdict::kTaken;
  if (!is_like(out, self)) return Verdict::kArguments;
  const auto overlaps = [&](const at::Tensor& other) { return may_overlap(out, other); };
  const bool is_resized = out.sizes() != self.sizes();
  const auto is_apart = [&](const at::Tensor& other) {
    return is_resized ? !out.is_alias_of(other) : !overlaps(other);
  };
  const bool are_apart =
      !may_overlap_itself(out) && is_apart(accumulation.values) &&
      (is_same_view(out, self) || is_apart(self)) &&
      std::ranges::all_of(accumulation.indices, is_apart, &Accumulation::Index::values);
  return are_apart ? Verdict::kTaken : Verdict::kOverlap;
}

void fill_with(const at::Tensor& self, at::Tensor& out) {
  if (out.is_same(self)) return;
  if (out.defined()) {
    at::native::resize_output(out, self.sizes());
  } else {
    out = empty_beside(self, self.sym_sizes(), self.scalar_type());
  }
  out.copy_(self);
}

// The table's own value is one more of each mean's.
void mean_with_self(const at::Tensor& table, const at::Tensor& values, const at::Tensor& ids) {
  const at::ScalarType summed = at::toOpMathType(table.scalar_type());
  const at::Tensor sums = table.to(summed);
  const at::Tensor counts = at::ones({table.size(0), 1}, sums.options());
  ops::embedding_accumulate_(sums, values, ids);
  ops::embedding_accumulate_(counts, at::ones({}, sums.options()).expand({ids.numel(), 1}), ids);
  table.copy_(sums.div_(counts));
}

void reduce_into(at::Tensor& table, const Rows& rows, const Accumulation& how) {
  if (how.reduce == "sum" && how.include_self) {
    return ops::embedding_accumulate_(table, rows.values, rows.ids, std::nullopt, false, how.alpha);
  }
  const at::Tensor ids = rows.ids.flatten();
  const at::Tensor values = rows.values.flatten(0, -2);
  if (!how.include_self) return ScatterInto::call(table, values, ids, how.reduce);
  if (how.reduce == "mean") return mean_with_self(table, values, ids);

  const at::Tensor others = how.reduce == "prod" ? at::ones_like(table) : table.clone();
  ScatterInto::call(others, values, ids, how.reduce);
  if (how.reduce == "prod") {
    table.mul_(others);
  } else if (how.reduce == "amax") {
    at::maximum_out(table, table, others);
  } else {
    at::minimum_out(table, table, others);
  }
}

}  // namespace

bool accumulate(Call call, Described described, const at::Tensor& self, at::Tensor& out) {
  if (const auto* verdict = std::get_if<Verdict>(&described)) return record(call, *verdict);
  auto& accumulation = std::get<Accumulation>(described);
  const Verdict verdict = judge_result(accumulation, self, out);
  if (verdict != Verdict::kTaken) return record(call, verdict);

  const at::AutoDispatchBelowADInplaceOrView guard;
  if (self.is_complex()) split_into_pairs(accumulation);
  const std::optional<Rows> rows = rows_of(accumulation);
  if (!rows) return record(call, Verdict::kTooLarge);
  if (!may_be_in_range(rows->ids, rows->num_rows)) return record(call, Verdict::kArguments);

  fill_with(self, out);
  const at::Tensor target = out.is_complex() ? at::view_as_real(out) : out;
  at::Tensor table = rows->table_of(target);
  reduce_into(table, *rows, accumulation);
  if (!table.is_alias_of(target)) {
    target.copy_((rows->is_transposed ? table.t() : table).view(target.sizes()));
  }
  return record(call, Verdict::kTaken);
}

}  // namespace gpuops::overrides
