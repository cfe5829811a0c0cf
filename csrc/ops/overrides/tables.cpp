#include "ops/overrides/tables.h"

#include <ATen/OpMathType.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include "kernels/common/rows.h"
#include "ops/common/scatter_operators.h"
#include "ops/overrides/judge.h"

namespace gpuops::overrides {
namespace {

// As ATen numbers them.
constexpr int64_t kSumMode = 0;
constexpr int64_t kMeanMode = 1;
constexpr int64_t kMaxMode = 2;

Verdict judge_gradient(const at::Tensor& grad, const at::Tensor& indices, int64_t num_rows) {
  if (const Verdict verdict = judge_dtype(grad.scalar_type()); verdict != Verdict::kTaken) {
    return verdict;
  }
  if (indices.numel() == 0 || grad.numel() == 0) return Verdict::kNothingMeets;
  if (std::max(indices.numel(), num_rows) > kMaxIdsOrRows) return Verdict::kTooLarge;
  const bool is_valid = num_rows > 0 && grad.dim() > 0 && is_index_for(indices, grad) &&
                        may_be_in_range(indices, num_rows);
  return is_valid ? Verdict::kTaken : Verdict::kArguments;
}

// Each column of a bag goes to the row that won it. An empty bag has no valid row.
at::Tensor gradient_of_maxima(const at::Tensor& grad, const at::Tensor& winners,
                              const at::Tensor& sizes, int64_t num_rows) {
  const int64_t width = grad.size(1);
  const at::Tensor cells = at::arange(width, grad.options().dtype(at::kLong)).add(winners, width);
  // A shard skips the ids outside it.
  const at::Tensor ids = at::where(sizes.unsqueeze(1).gt(0), cells, -1);
  return ops::embedding_backward(grad.unsqueeze(-1), ids, num_rows * width, std::nullopt, false,
                                 std::nullopt, /*row_offset=*/0)
      .view({num_rows, width});
}

}  // namespace

at::Tensor embedding_gradient(const at::Tensor& grad, const at::Tensor& indices,
                              c10::SymInt num_weights, c10::SymInt padding_idx,
                              bool scale_grad_by_freq) {
  Verdict verdict = judge_gradient(grad, indices, num_weights.expect_int());
  if (verdict == Verdict::kTaken && grad.numel() != indices.numel() * grad.size(-1)) {
    verdict = Verdict::kArguments;
  }
  if (!record(Call::kEmbeddingBackward, verdict)) return {};
  const at::AutoDispatchBelowADInplaceOrView guard;
  at::DimVector shape(indices.sizes());
  shape.push_back(grad.size(-1));
  const bool has_padding = padding_idx >= 0 && padding_idx < num_weights;
  return ops::embedding_backward(grad.reshape(shape), indices, num_weights,
                                 has_padding ? std::optional(padding_idx) : std::nullopt,
                                 scale_grad_by_freq);
}

at::Tensor bag_gradient(const at::Tensor& grad, const at::Tensor& indices,
                        const at::Tensor& offset2bag, const at::Tensor& bag_size,
                        const at::Tensor& maximum_indices, c10::SymInt num_weights,
                        bool scale_grad_by_freq, int64_t mode,
                        const std::optional<at::Tensor>& per_sample_weights, int64_t padding_idx) {
  const int64_t num_rows = num_weights.expect_int();
  const auto is_valid = [&] {
    if (grad.dim() != 2 || indices.dim() != 1) return false;
    if (mode != kSumMode && (bag_size.dim() != 1 || bag_size.size(0) < grad.size(0))) return false;
    if (mode == kMaxMode) return maximum_indices.sizes() == grad.sizes();
    return offset2bag.sizes() == indices.sizes() && may_be_in_range(offset2bag, grad.size(0));
  };
  Verdict verdict = judge_gradient(grad, indices, num_rows);
  if (verdict == Verdict::kTaken && !is_valid()) verdict = Verdict::kArguments;
  if (verdict == Verdict::kTaken && mode == kMaxMode &&
      std::max(grad.numel(), num_rows * grad.size(1)) > kMaxIdsOrRows) {
    verdict = Verdict::kTooLarge;
  }
  if (!record(Call::kBagBackward, verdict)) return {};

  const at::AutoDispatchBelowADInplaceOrView guard;
  at::Tensor table;
  if (mode == kMaxMode) {
    table = gradient_of_maxima(grad, maximum_indices, bag_size.slice(0, 0, grad.size(0)), num_rows);
  } else {
    std::optional<at::Tensor> shares = per_sample_weights;
    if (mode == kMeanMode) {
      const at::Tensor sizes = bag_size.to(at::toOpMathType(grad.scalar_type()));
      shares = ops::embedding(sizes.reciprocal().unsqueeze(1), offset2bag).squeeze(1);
    }
    if (shares && !shares->defined()) shares.reset();
    table = carry(grad, offset2bag, indices, num_rows, scale_grad_by_freq ? "mean" : "sum", shares);
  }
  if (padding_idx >= 0 && padding_idx < num_rows) table[padding_idx].zero_();
  return table;
}

}  // namespace gpuops::overrides
