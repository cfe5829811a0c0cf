// Every one of ATen's accumulations by index, in one form.
#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>
#include <variant>

#include "ops/overrides/verdict.h"

namespace gpuops::overrides {

// Each element of `values` is reduced into the element of the target that has its coordinates.
// Some come from the indices, and the others are its own.
struct Accumulation {
  static constexpr int64_t kNoDim = -1;

  struct Index {
    at::Tensor values;  // expanded to the shape of the accumulation's
    int64_t dim;        // of the target
  };

  at::Tensor values;
  at::DimVector shape;   // that the target is taken to have
  at::DimVector walked;  // for each dim of the values, the target's that it runs along, or kNoDim
  c10::SmallVector<Index, 2> indices;
  bool wraps = false;  // a negative index counts from the end
  std::string_view reduce = "sum";
  bool include_self = true;
  double alpha = 1;
};

// A call that PyTorch would refuse is declined, so that it raises its own error.
using Described = std::variant<Verdict, Accumulation>;

Described describe_index_add(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                             const at::Tensor& source, const at::Scalar& alpha);
Described describe_index_reduce(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                                const at::Tensor& source, std::string_view reduce,
                                bool include_self);
Described describe_scatter_add(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                               const at::Tensor& src);
Described describe_scatter_reduce(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                                  const at::Tensor& src, std::string_view reduce,
                                  bool include_self);
Described describe_scatter(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                           const at::Tensor& src, std::string_view reduce);
Described describe_index_put(const at::Tensor& self,
                             const c10::List<std::optional<at::Tensor>>& indices,
                             const at::Tensor& values, bool accumulate, bool unsafe);
Described describe_put(const at::Tensor& self, const at::Tensor& index, const at::Tensor& source,
                       bool accumulate);

// Writes `self` with the accumulation to `out`, which may be `self`, or else undefined and is then
// allocated. If it declines, it returns false and has changed nothing.
bool accumulate(Call call, Described described, const at::Tensor& self, at::Tensor& out);

}  // namespace gpuops::overrides
