// The operators, written once over a backend that has two functions:
//
//   static at::Tensor empty_like(const at::Tensor& source, at::ScalarType dtype);
//   static void sort(const Call&, const Tensors&);
//
// `empty_like` gives the result_strides of `source`. `sort` gets checked arguments.
#pragma once

#include <torch/library.h>

#include <utility>

#include "ops/sort/checks.h"

namespace gpuops::sort {

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl("sort", TORCH_FN(sort));
    m.impl("sort_", TORCH_FN(sort_in_place));
    m.impl("sort_by_key", TORCH_FN(sort_by_key));
    m.impl("sort_by_key_", TORCH_FN(sort_by_key_in_place));
  }

 private:
  static TensorPair sort(const at::Tensor& self, at::IntArrayRef dim, bool descending,
                         OptionalDtype index_dtype) {
    const Call call = check_sort(self, dim, descending, index_dtype);
    Tensors tensors{.source_keys = self,
                    .keys = Backend::empty_like(self, self.scalar_type()),
                    .indices = Backend::empty_like(self, index_dtype.value_or(at::kLong))};
    Backend::sort(call, tensors);
    return {std::move(tensors.keys), std::move(tensors.indices)};
  }

  static TensorPair sort_by_key(const at::Tensor& keys, const at::Tensor& values,
                                at::IntArrayRef dim, bool descending) {
    const Call call = check_sort_by_key(keys, values, dim, descending);
    Tensors tensors{.source_keys = keys,
                    .keys = Backend::empty_like(keys, keys.scalar_type()),
                    .source_values = values,
                    .values = Backend::empty_like(values, values.scalar_type())};
    Backend::sort(call, tensors);
    return {std::move(tensors.keys), std::move(tensors.values)};
  }

  static void sort_in_place(const at::Tensor& self, at::IntArrayRef dim, bool descending) {
    rearrange(check_sort_in_place(self, dim, descending), self, at::Tensor());
  }

  static void sort_by_key_in_place(const at::Tensor& keys, const at::Tensor& values,
                                   at::IntArrayRef dim, bool descending) {
    rearrange(check_sort_by_key_in_place(keys, values, dim, descending), keys, values);
  }

  static void rearrange(const Call& call, const at::Tensor& keys, const at::Tensor& values) {
    Backend::sort(call,
                  {.source_keys = keys, .keys = keys, .source_values = values, .values = values});
  }
};

}  // namespace gpuops::sort
