#include "ops/overrides/faster.h"

#include <ATen/core/LegacyTypeDispatch.h>

#include "gpuops/gpuops.h"
#include "kernels/common/rows.h"
#include "kernels/overrides/plan.h"
#include "ops/common/optional_tensor.h"
#include "ops/common/results.h"
#include "ops/common/views.h"
#include "ops/overrides/backends.h"
#include "ops/overrides/judge.h"

namespace gpuops::overrides {
namespace {

// Later versions of torch have no named tensors.
bool has_names(const auto& tensor) {
  if constexpr (requires { tensor.has_names(); }) return tensor.has_names();
  return false;
}

bool takes(Call call, bool is_faster) {
  return record(call, is_faster ? Verdict::kTaken : Verdict::kNotFaster);
}

bool has_plain_rows(const at::Tensor& self) {
  return self.dim() > 0 && self.numel() > 0 && is_supported_float(self.scalar_type()) &&
         self.is_contiguous() && !has_names(self);
}

bool is_along_last(const at::Tensor& self, int64_t dim) {
  return has_plain_rows(self) && wrapped_dim(dim, self) == self.dim() - 1;
}

bool looks_up_faster(const at::Tensor& self, int64_t dim, const at::Tensor& index) {
  if (!has_plain_rows(self) || index.dim() == 0) return false;
  const int64_t row_bytes = self.numel() / self.size(0) * self.element_size();
  return gathers_faster(index.size(0), row_bytes) && wrapped_dim(dim, self) == 0 &&
         is_index_for(index, self) && std::max(index.size(0), self.size(0)) <= kMaxIdsOrRows;
}

at::Tensor look_up(const at::Tensor& self, const at::Tensor& index) {
  const at::AutoDispatchBelowADInplaceOrView guard;
  at::DimVector shape(self.sizes());
  shape[0] = index.size(0);
  const at::Tensor ids = index.as_strided({index.size(0)}, {index.stride(0)});
  return ops::embedding(self.view({self.size(0), -1}), ids).view(shape);
}

// Under autocast, PyTorch has chosen the dtype by now, and our operators must not choose again.
at::Tensor reduce_if_faster(Call call, std::string_view op, const at::Tensor& self,
                            at::OptionalIntArrayRef dims, bool keepdim,
                            std::optional<at::ScalarType> dtype) {
  const bool is_faster =
      dims && dims->size() == 1 && is_along_last(self, dims->front()) &&
      dtype.value_or(self.scalar_type()) == self.scalar_type() &&
      reduces_faster(self.numel() / self.size(-1), self.size(-1), self.element_size());
  if (!takes(call, is_faster)) return {};
  const at::AutoDispatchBelowADInplaceOrView guard;
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  return ops::reduce(self, op, dims, keepdim);
}

}  // namespace

at::Tensor faster_index(const at::Tensor& self,
                        const c10::List<std::optional<at::Tensor>>& indices) {
  const at::Tensor index = indices.size() == 1 ? or_undefined(indices.get(0)) : at::Tensor();
  const bool is_faster = index.defined() && index.dim() == 1 && looks_up_faster(self, 0, index);
  if (!takes(Call::kIndex, is_faster)) return {};
  const at::Tensor ids = empty_beside(index, index.sym_sizes(), at::kLong);
  flat_ids_on_cuda({.indices = {{index_view({index, 1}), self.size(0), 1}},
                    .index_count = 1,
                    .wraps = true,
                    .count = static_cast<uint32_t>(index.numel())},
                   ids);
  return look_up(self, ids);
}

at::Tensor faster_index_select(const at::Tensor& self, int64_t dim, const at::Tensor& index) {
  const bool is_faster = index.dim() == 1 && looks_up_faster(self, dim, index);
  return takes(Call::kIndexSelect, is_faster) ? look_up(self, index) : at::Tensor();
}

at::Tensor faster_gather(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                         bool /*sparse_grad*/) {
  bool is_faster = index.dim() == self.dim() && looks_up_faster(self, dim, index);
  for (int64_t each = 1; is_faster && each < self.dim(); ++each) {
    is_faster = index.size(each) == self.size(each) && is_constant_along(index, each);
  }
  return takes(Call::kGather, is_faster) ? look_up(self, index) : at::Tensor();
}

at::Tensor faster_sum(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim,
                      std::optional<at::ScalarType> dtype) {
  return reduce_if_faster(Call::kSum, "sum", self, dim, keepdim, dtype);
}

at::Tensor faster_mean(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim,
                       std::optional<at::ScalarType> dtype) {
  return reduce_if_faster(Call::kMean, "mean", self, dim, keepdim, dtype);
}

at::Tensor faster_amax(const at::Tensor& self, at::IntArrayRef dim, bool keepdim) {
  return reduce_if_faster(Call::kAmax, "amax", self, dim, keepdim, std::nullopt);
}

at::Tensor faster_amin(const at::Tensor& self, at::IntArrayRef dim, bool keepdim) {
  return reduce_if_faster(Call::kAmin, "amin", self, dim, keepdim, std::nullopt);
}

std::tuple<at::Tensor, at::Tensor> faster_sort(const at::Tensor& self,
                                               std::optional<bool> /*stable*/, int64_t dim,
                                               bool descending) {
  const bool is_faster =
      is_along_last(self, dim) && sorts_faster(self.numel() / self.size(-1), self.size(-1));
  if (!takes(Call::kSort, is_faster)) return {};
  const at::AutoDispatchBelowADInplaceOrView guard;
  return ops::sort(self, {-1}, descending);
}

std::tuple<at::Tensor, at::Tensor> faster_topk(const at::Tensor& self, int64_t k, int64_t dim,
                                               bool largest, bool sorted) {
  const bool is_faster = is_along_last(self, dim) && 0 < k && k <= self.size(-1) &&
                         selects_faster(self.size(-1), k, sorted);
  if (!takes(Call::kTopK, is_faster)) return {};
  const at::AutoDispatchBelowADInplaceOrView guard;
  return ops::topk(self, k, -1, largest);
}

}  // namespace gpuops::overrides
