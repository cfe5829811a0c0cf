// The sort operators as callers see them: schemas, results' shapes (Meta) and C++ functions.

#include <ATen/ops/empty_strided.h>

#include "gpuops/gpuops.h"
#include "ops/common/define_operator.h"
#include "ops/sort/backend.h"
#include "ops/sort/operators.h"
#include "ops/sort/result_strides.h"

namespace gpuops::sort {
namespace {

struct MetaBackend {
  static at::Tensor empty_like(const at::Tensor& source, at::ScalarType dtype) {
    return at::empty_strided_symint(source.sym_sizes(), result_strides(source),
                                    source.options().dtype(dtype));
  }

  static void sort(const Call& /*call*/, const Tensors& /*tensors*/) {}
};

}  // namespace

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

TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<MetaBackend>::register_in(m); }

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
  return gpuops::sort::sort_op().call(self, dim, descending, index_dtype);
}

void sort_(const at::Tensor& self, at::IntArrayRef dim, bool descending) {
  static const auto handle = find_operator<decltype(sort_)>("gpuops::sort_");
  handle.call(self, dim, descending);
}

TensorPair sort_by_key(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim,
                       bool descending) {
  return gpuops::sort::sort_by_key_op().call(keys, values, dim, descending);
}

void sort_by_key_(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim,
                  bool descending) {
  static const auto handle = find_operator<decltype(sort_by_key_)>("gpuops::sort_by_key_");
  handle.call(keys, values, dim, descending);
}

}  // namespace gpuops::ops
