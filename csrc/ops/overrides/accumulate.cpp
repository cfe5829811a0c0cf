#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/native/Resize.h>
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

void reduce_into(const at::Tensor& table, const Rows& rows, const Accumulation& how) {
  if (how.reduce == "sum" && how.include_self) {
    return ops::embedding_accumulate_(table, rows.values, rows.ids, std::nullopt, false, how.alpha);
  }
  ScatterInto::call(table, rows.values.flatten(0, -2), rows.ids.flatten(), how.reduce,
                    how.include_self);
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
  const at::Tensor table = rows->table_of(target);
  reduce_into(table, *rows, accumulation);
  if (!table.is_alias_of(target)) {
    target.copy_((rows->is_transposed ? table.t() : table).view(target.sizes()));
  }
  return record(call, Verdict::kTaken);
}

}  // namespace gpuops::overrides
