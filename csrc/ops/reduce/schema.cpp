// The reduction operators as callers see them: schemas and C++ functions.

#include <ATen/ops/empty.h>

#include "gpuops/gpuops.h"
#include "ops/reduce/operators.h"

namespace gpuops::reduce {
namespace {

at::Tensor prod_of_others_meta(const at::Tensor& self, at::IntArrayRef dim) {
  check_input(Prod::name, self, Prod::parse(self, dim, /*keepdim=*/true, std::nullopt));
  return at::empty_symint(self.sym_sizes(), self.options());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  const auto define = [&](std::initializer_list<std::string> names, const char* signature) {
    for (const std::string& name : names) define_operator(m, name + signature);
  };
  define(
      {"sum", "mean", "prod"},
      "(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor");
  define({"amax", "amin", "logsumexp"},
         "(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor");
  define({"max", "min"}, "(Tensor self) -> Tensor");
  define({"_max_over", "_min_over"}, "(Tensor self, int[]? dim=None) -> Tensor");
  define({"max.dim", "min.dim"},
         "(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)");
  define({"argmax", "argmin"}, "(Tensor self, int? dim=None, bool keepdim=False) -> Tensor");
  define({"reduce"},
         "(Tensor self, str op, int[1]? dim=None, bool keepdim=False, *, str map=\"identity\", "
         "ScalarType? dtype=None, int? splits=None) -> Tensor");
  define({"reduce_accumulate_"},
         "(Tensor(a!) out, Tensor self, str op=\"sum\", *, str map=\"identity\") -> ()");
  define({"_prod_of_others"}, "(Tensor self, int[] dim) -> Tensor");
}

TORCH_LIBRARY_IMPL(gpuops, Meta, m) { m.impl("_prod_of_others", prod_of_others_meta); }

}  // namespace gpuops::reduce

namespace gpuops::ops {

using namespace gpuops::reduce;

at::Tensor sum(const at::Tensor& self, OptionalDims dim, bool keepdim, OptionalDtype dtype) {
  return Sum::call(self, dim, keepdim, dtype);
}

at::Tensor mean(const at::Tensor& self, OptionalDims dim, bool keepdim, OptionalDtype dtype) {
  return Mean::call(self, dim, keepdim, dtype);
}

at::Tensor prod(const at::Tensor& self, OptionalDims dim, bool keepdim, OptionalDtype dtype) {
  return Prod::call(self, dim, keepdim, dtype);
}

at::Tensor amax(const at::Tensor& self, OptionalDims dim, bool keepdim) {
  return Amax::call(self, dim, keepdim);
}

at::Tensor amin(const at::Tensor& self, OptionalDims dim, bool keepdim) {
  return Amin::call(self, dim, keepdim);
}

at::Tensor logsumexp(const at::Tensor& self, OptionalDims dim, bool keepdim) {
  return LogSumExp::call(self, dim, keepdim);
}

at::Tensor max(const at::Tensor& self) { return Max::call(self); }

at::Tensor min(const at::Tensor& self) { return Min::call(self); }

ValuesAndIndices max(const at::Tensor& self, int64_t dim, bool keepdim) {
  return MaxDim::call(self, dim, keepdim);
}

ValuesAndIndices min(const at::Tensor& self, int64_t dim, bool keepdim) {
  return MinDim::call(self, dim, keepdim);
}

at::Tensor argmax(const at::Tensor& self, OptionalInt dim, bool keepdim) {
  return ArgMax::call(self, dim, keepdim);
}

at::Tensor argmin(const at::Tensor& self, OptionalInt dim, bool keepdim) {
  return ArgMin::call(self, dim, keepdim);
}

at::Tensor reduce(const at::Tensor& self, std::string_view op, OptionalDims dim, bool keepdim,
                  std::string_view map, OptionalDtype dtype, OptionalInt splits) {
  return Reduce::call(self, op, dim, keepdim, map, dtype, splits);
}

void reduce_accumulate_(const at::Tensor& out, const at::Tensor& self, std::string_view op,
                        std::string_view map) {
  Accumulate::call(out, self, op, map);
}

}  // namespace gpuops::ops
