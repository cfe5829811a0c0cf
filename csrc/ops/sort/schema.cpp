// The sort operators as callers see them: schemas and C++ functions.

#include "ops/sort/operators.h"

namespace gpuops::sort {

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(m,
                  "sort(Tensor self, int[1] dim=-1, bool descending=False, *, "
                  "ScalarType? index_dtype=None) -> (Tensor values, Tensor indices)");
  define_operator(m, "sort_(Tensor(a!) self, int[1] dim=-1, bool descending=False) -> ()");
  define_operator(m,
                  "sort_by_key(Tensor keys, Tensor values, int[1] dim=-1, bool descending=False) "
                  "-> (Tensor keys, Tensor values)");
  define_operator(m,
                  "sort_by_key_(Tensor(a!) keys, Tensor(b!) values, int[1] dim=-1, "
                  "bool descending=False) -> ()");
}

// PyTorch's fallback expects an in-place operator to return the tensor that it wrote. Values that
// are lazily conjugated can be moved as they are.
TORCH_LIBRARY_IMPL(gpuops, Conjugate, m) {
  m.impl("sort_", torch::CppFunction::makeFallthrough());
  m.impl("sort_by_key_", torch::CppFunction::makeFallthrough());
}

}  // namespace gpuops::sort

namespace gpuops::ops {

using gpuops::sort::TensorPair;

TensorPair sort(const at::Tensor& self, at::IntArrayRef dim, bool descending,
                std::optional<at::ScalarType> index_dtype) {
  return gpuops::sort::Sort::call(self, dim, descending, index_dtype);
}

void sort_(const at::Tensor& self, at::IntArrayRef dim, bool descending) {
  gpuops::sort::SortInPlace::call(self, dim, descending);
}

TensorPair sort_by_key(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim,
                       bool descending) {
  return gpuops::sort::SortByKey::call(keys, values, dim, descending);
}

void sort_by_key_(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim,
                  bool descending) {
  gpuops::sort::SortByKeyInPlace::call(keys, values, dim, descending);
}

}  // namespace gpuops::ops
