// The reduction operators' schemas, and the Meta kernels that give their results' shapes.

#include <ATen/ops/empty.h>

#include "ops/reduce/backend.h"

namespace gpuops::reduce {
namespace {

struct MetaBackend {
  static at::Tensor empty_result(const Reduction& reduction, const at::Tensor& self,
                                 at::ScalarType dtype) {
    return at::empty_symint(reduction.result_shape(self.sym_sizes()), self.options().dtype(dtype));
  }

  static void reduce(const Reduction& /*reduction*/, const at::Tensor& /*self*/,
                     const Outputs& /*outputs*/) {}
};

at::Tensor prod_of_others_meta(const at::Tensor& self, at::IntArrayRef dim) {
  Prod::check(self, dim, /*keepdim=*/true, std::nullopt);
  return at::empty_symint(self.sym_sizes(), self.options());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  const auto define = [&](std::initializer_list<std::string> names, const char* signature) {
    for (const std::string& name : names) {
      m.def((name + signature).c_str(), {at::Tag::pt2_compliant_tag});
    }
  };
  define(
      {"sum", "mean", "prod"},
      "(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor");
  define({"amax", "amin", "logsumexp"},
         "(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor");
  define({"max", "min"}, "(Tensor self) -> Tensor");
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

TORCH_LIBRARY_IMPL(gpuops, Meta, m) {
  Operators<MetaBackend>::register_in(m);
  m.impl("_prod_of_others", prod_of_others_meta);
}

}  // namespace gpuops::reduce
