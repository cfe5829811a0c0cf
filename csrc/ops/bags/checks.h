// Everything about a call that can be checked without reading the tensors' values.
#pragma once

#include "ops/bags/operators.h"

namespace gpuops::bags {

// For embedding_bag and embedding_bag_max.
void check_bag(const char* op, const at::Tensor& weight, const BagCall& bags, bool sparse);

void check_bag_backward(const at::Tensor& grad, const BagCall& bags, const c10::SymInt& num_rows,
                        std::optional<at::ScalarType> dtype);

void check_bag_accumulate(const at::Tensor& table, const at::Tensor& grad, const BagCall& bags,
                          const OptionalTensor& scale);

void check_bag_dots(const at::Tensor& grad, const at::Tensor& weight, const BagCall& bags);

}  // namespace gpuops::bags
