// The dense gradients of PyTorch's embeddings and bags. Each is undefined if the call is declined.
#pragma once

#include <ATen/core/Tensor.h>

namespace gpuops::overrides {

at::Tensor embedding_gradient(const at::Tensor& grad, const at::Tensor& indices,
                              c10::SymInt num_weights, c10::SymInt padding_idx,
                              bool scale_grad_by_freq);

at::Tensor bag_gradient(const at::Tensor& grad, const at::Tensor& indices,
                        const at::Tensor& offset2bag, const at::Tensor& bag_size,
                        const at::Tensor& maximum_indices, c10::SymInt num_weights,
                        bool scale_grad_by_freq, int64_t mode,
                        const std::optional<at::Tensor>& per_sample_weights, int64_t padding_idx);

}  // namespace gpuops::overrides
