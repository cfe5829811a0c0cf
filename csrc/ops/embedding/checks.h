// Everything about a call that can be checked without reading the tensors' values.
#pragma once

#include "ops/embedding/operators.h"

namespace gpuops::embedding {

void check_embedding(const at::Tensor& weight, const at::Tensor& indices,
                     const OptionalId& padding_idx, const OptionalId& row_offset);

void check_backward(const at::Tensor& grad, const at::Tensor& indices, const c10::SymInt& num_rows,
                    const OptionalId& padding_idx, std::optional<at::ScalarType> dtype,
                    const OptionalId& row_offset);

void check_accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                      const OptionalId& padding_idx, const OptionalTensor& scale,
                      const OptionalId& row_offset);

void check_accumulate_sorted(const at::Tensor& table, const at::Tensor& grad,
                             const at::Tensor& sorted_indices, const OptionalTensor& positions,
                             const OptionalTensor& scale);

}  // namespace gpuops::embedding
