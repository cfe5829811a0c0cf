// The selections as callers see them: schemas and C++ functions.

#include "ops/select/operators.h"

namespace gpuops::select {

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(m,
                  "topk(Tensor self, SymInt k, int dim=-1, bool largest=True, *, "
                  "ScalarType? index_dtype=None) -> (Tensor values, Tensor indices)");
  define_operator(m,
                  "nearest(Tensor x, Tensor y, SymInt k=1, str metric=\"l2\") "
                  "-> (Tensor distances, Tensor indices)");
}

}  // namespace gpuops::select

namespace gpuops::ops {

select::TensorPair topk(const at::Tensor& self, c10::SymInt k, int64_t dim, bool largest,
                        select::OptionalDtype index_dtype) {
  return select::TopKOp::call(self, std::move(k), dim, largest, index_dtype);
}

select::TensorPair nearest(const at::Tensor& x, const at::Tensor& y, c10::SymInt k,
                           std::string_view metric) {
  return select::NearestOp::call(x, y, std::move(k), metric);
}

}  // namespace gpuops::ops
