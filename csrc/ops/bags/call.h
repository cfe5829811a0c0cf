// A call of any bag operator.
#pragma once

#include <string_view>

#include "ops/common/tables/checks.h"

namespace gpuops::bags {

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

}  // namespace gpuops::bags
