#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string_view>

#include "ops/common/optional_tensor.h"

namespace gpuops::embedding {

using OptionalId = std::optional<c10::SymInt>;

// The arguments that say how ids form bags, and how each bag is pooled.
struct BagCall {
  at::Tensor indices;
  OptionalTensor offsets;
  std::string_view mode;
  OptionalTensor per_sample_weights;
  bool include_last_offset;
  OptionalId padding_idx;
  bool scale_grad_by_freq = false;
  OptionalTensor max_positions = std::nullopt;

  [[nodiscard]] bool is_max() const { return mode == "max"; }

  // As in PyTorch, 2-d indices ignore include_last_offset.
  [[nodiscard]] bool has_last_offset() const { return offsets && include_last_offset; }

  [[nodiscard]] c10::SymInt count() const {
    return offsets ? offsets->sym_size(0) - (include_last_offset ? 1 : 0) : indices.sym_size(0);
  }
};

// float32 beside a half type, which the kernels mix without a copy.
inline bool is_wide_beside(const at::Tensor& wide, const at::Tensor& half) {
  return wide.scalar_type() == at::kFloat && half.element_size() == 2;
}

// Whether the in-place operators add such a gradient to such a table.
inline bool takes_dtype(const at::Tensor& table, const at::Tensor& grad) {
  return is_wide_beside(table, grad) || grad.scalar_type() == table.scalar_type();
}

}  // namespace gpuops::embedding
