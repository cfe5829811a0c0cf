// Under autocast, PyTorch gives sum, prod and logsumexp in float32 on CUDA, and only prod on the
// CPU. Asking for a float32 result does the same without a copy of the input.

#include <torch/library.h>

#include "ops/reduce/operators.h"

namespace gpuops::reduce {
namespace {

template <c10::DispatchKey kKey>
class Autocast {
 public:
  static void register_in(torch::Library& m) {
    m.impl("sum", with_dtype<Sum, Op::kSum>);
    m.impl("prod", with_dtype<Prod, Op::kProd>);
    m.impl("logsumexp", logsumexp);
    m.impl("reduce", reduce);
  }

 private:
  static OptionalDtype result_dtype(std::string_view op, const at::Tensor& self,
                                    OptionalDtype asked = std::nullopt) {
    const bool is_listed = op == "prod" || (kKey == c10::DispatchKey::AutocastCUDA &&
                                            (op == "sum" || op == "logsumexp"));
    const bool is_half = self.scalar_type() == at::kHalf || self.scalar_type() == at::kBFloat16;
    return !asked && is_listed && is_half ? at::kFloat : asked;
  }

  template <typename This, Op kOp>
  static at::Tensor with_dtype(const at::Tensor& self, OptionalDims dim, bool keepdim,
                               OptionalDtype dtype) {
    const c10::impl::ExcludeDispatchKeyGuard guard(kKey);
    return This::call(self, dim, keepdim, result_dtype(name_of(kOp), self, dtype));
  }

  static at::Tensor logsumexp(const at::Tensor& self, OptionalDims dim, bool keepdim) {
    const c10::impl::ExcludeDispatchKeyGuard guard(kKey);
    const OptionalDtype dtype = result_dtype("logsumexp", self);
    if (!dtype) return LogSumExp::call(self, dim, keepdim);
    LogSumExp::parse(self, dim, keepdim);  // so that an error names this operator
    return Reduce::call(self, "logsumexp", dim, keepdim, "identity", dtype, std::nullopt);
  }

  static at::Tensor reduce(const at::Tensor& self, std::string_view op, OptionalDims dim,
                           bool keepdim, std::string_view map, OptionalDtype dtype,
                           OptionalInt splits) {
    const c10::impl::ExcludeDispatchKeyGuard guard(kKey);
    return Reduce::call(self, op, dim, keepdim, map, result_dtype(op, self, dtype), splits);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, AutocastCPU, m) {
  Autocast<c10::DispatchKey::AutocastCPU>::register_in(m);
}

TORCH_LIBRARY_IMPL(gpuops, AutocastCUDA, m) {
  Autocast<c10::DispatchKey::AutocastCUDA>::register_in(m);
}

}  // namespace gpuops::reduce
