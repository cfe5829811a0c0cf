// The operators, written once over a backend that has one function, which gets checked arguments:
//
//   static void sort(const Call&, const Tensors&);
#pragma once

#include <torch/library.h>

#include <utility>

#include "ops/sort/checks.h"
#include "ops/sort/results.h"

namespace gpuops::sort {

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(Sort::name, TORCH_FN(sort));
    m.impl(SortInPlace::name, TORCH_FN(sort_in_place));
    m.impl(SortByKey::name, TORCH_FN(sort_by_key));
    m.impl(SortByKeyInPlace::name, TORCH_FN(sort_by_key_in_place));
  }

 private:
  static TensorPair sort(const at::Tensor& self, at::IntArrayRef dim, bool descending,
                         OptionalDtype index_dtype) {
    const Call call = check_sort(self, dim, descending, index_dtype);
    Tensors tensors{.source_keys = self,
                    .keys = empty_result(self, self.scalar_type()),
                    .indices = empty_result(self, index_dtype.value_or(at::kLong))};
    Backend::sort(call, tensors);
    return {std::move(tensors.keys), std::move(tensors.indices)};
  }

  static TensorPair sort_by_key(const at::Tensor& keys, const at::Tensor& values,
                                at::IntArrayRef dim, bool descending) {
    const Call call = check_sort_by_key(keys, values, dim, descending);
    Tensors tensors{.source_keys = keys,
                    .keys = empty_result(keys, keys.scalar_type()),
                    .source_values = values,
                    .values = empty_result(values, values.scalar_type())};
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
