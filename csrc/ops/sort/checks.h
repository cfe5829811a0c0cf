// Checks each operator's arguments and says what they ask for.
#pragma once

#include "ops/sort/operators.h"

namespace gpuops::sort {

Call check_sort(const at::Tensor& self, at::IntArrayRef dim, bool descending,
                OptionalDtype index_dtype);
Call check_sort_in_place(const at::Tensor& self, at::IntArrayRef dim, bool descending);
Call check_sort_by_key(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim,
                       bool descending);
Call check_sort_by_key_in_place(const at::Tensor& keys, const at::Tensor& values,
                                at::IntArrayRef dim, bool descending);

}  // namespace gpuops::sort
