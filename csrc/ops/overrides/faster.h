// The calls that are taken only for speed, on CUDA. Each result is undefined if it is declined.
#pragma once

#include <ATen/core/Tensor.h>

namespace gpuops::overrides {

at::Tensor faster_index(const at::Tensor& self,
                        const c10::List<std::optional<at::Tensor>>& indices);
at::Tensor faster_index_select(const at::Tensor& self, int64_t dim, const at::Tensor& index);
at::Tensor faster_gather(const at::Tensor& self, int64_t dim, const at::Tensor& index,
                         bool sparse_grad);

at::Tensor faster_sum(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim,
                      std::optional<at::ScalarType> dtype);
at::Tensor faster_mean(const at::Tensor& self, at::OptionalIntArrayRef dim, bool keepdim,
                       std::optional<at::ScalarType> dtype);
at::Tensor faster_amax(const at::Tensor& self, at::IntArrayRef dim, bool keepdim);
at::Tensor faster_amin(const at::Tensor& self, at::IntArrayRef dim, bool keepdim);

std::tuple<at::Tensor, at::Tensor> faster_sort(const at::Tensor& self, std::optional<bool> stable,
                                               int64_t dim, bool descending);
std::tuple<at::Tensor, at::Tensor> faster_topk(const at::Tensor& self, int64_t k, int64_t dim,
                                               bool largest, bool sorted);

}  // namespace gpuops::overrides
