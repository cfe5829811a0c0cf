// What every operator on a table asks of its arguments.
#pragma once

#include <optional>

#include "ops/common/checks.h"
#include "ops/common/optional_tensor.h"

namespace gpuops {

using OptionalId = std::optional<c10::SymInt>;

// float32 beside a half type, which the kernels mix without a copy.
inline bool is_wide_beside(const at::Tensor& wide, const at::Tensor& half) {
  return wide.scalar_type() == at::kFloat && half.element_size() == 2;
}

// Whether the in-place operators add such a gradient to such a table.
inline bool takes_dtype(const at::Tensor& table, const at::Tensor& grad) {
  return is_wide_beside(table, grad) || grad.scalar_type() == table.scalar_type();
}

void check_table(const char* op, Argument table);
void check_num_rows(const char* op, const c10::SymInt& num_rows);
void check_indices(const char* op, Argument indices, Argument reference);
void check_id_options(const char* op, const c10::SymInt& num_rows, const OptionalId& padding_idx,
                      const OptionalId& row_offset);

// For an in-place operator. `grad` is known to have a last dim.
void check_update(const char* op, const at::Tensor& table, const at::Tensor& grad,
                  const OptionalTensor& scale);

}  // namespace gpuops
