// The bag operators' arguments and checks, written once over the four functions of a BagWork.
#pragma once

#include <ATen/OpMathType.h>
#include <torch/library.h>

#include <tuple>
#include <utility>

#include "ops/embedding/checks.h"

namespace gpuops::embedding {

template <typename Work>
class BagOperators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(kBag, TORCH_FN(bag));
    m.impl(kBagMax, TORCH_FN(bag_max));
    m.impl(kBagBackward, &backward<at::kStrided>);
    if constexpr (Work::kSeesIds) m.impl(kBagSparseBackward, &backward<at::kSparse>);
    m.impl(kBagAccumulate, TORCH_FN(accumulate));
    m.impl(kBagDots, TORCH_FN(dots));
  }

 private:
  static at::Tensor bag(const at::Tensor& weight, const at::Tensor& indices,
                        const OptionalTensor& offsets, std::string_view mode,
                        const OptionalTensor& per_sample_weights, bool include_last_offset,
                        OptionalId padding_idx, bool scale_grad_by_freq, bool sparse) {
    const BagCall bags{
        indices,     offsets,           mode, per_sample_weights, include_last_offset,
        padding_idx, scale_grad_by_freq};
    check_bag(kBag, weight, bags, sparse);
    return std::get<0>(Work::pool(kBag, weight, bags));
  }

  static std::tuple<at::Tensor, at::Tensor> bag_max(const at::Tensor& weight,
                                                    const at::Tensor& indices,
                                                    const OptionalTensor& offsets,
                                                    bool include_last_offset,
                                                    OptionalId padding_idx) {
    const BagCall bags{indices, offsets, "max", std::nullopt, include_last_offset, padding_idx};
    check_bag(kBagMax, weight, bags, /*sparse=*/false);
    return Work::pool(kBagMax, weight, bags);
  }

  template <at::Layout kLayout>
  static at::Tensor backward(const at::Tensor& grad, const at::Tensor& indices,
                             const OptionalTensor& offsets, c10::SymInt num_rows,
                             std::string_view mode, const OptionalTensor& per_sample_weights,
                             bool include_last_offset, OptionalId padding_idx,
                             bool scale_grad_by_freq, std::optional<at::ScalarType> dtype,
                             const OptionalTensor& max_positions) {
    BagCall bags{indices,
                 offsets,
                 mode,
                 per_sample_weights,
                 include_last_offset,
                 padding_idx,
                 scale_grad_by_freq,
                 max_positions};
    check_bag_backward(grad, bags, num_rows, dtype);
    return Work::gradient(grad, std::move(bags), num_rows, dtype.value_or(grad.scalar_type()),
                          kLayout);
  }

  static void accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                         const OptionalTensor& offsets, std::string_view mode,
                         const OptionalTensor& per_sample_weights, bool include_last_offset,
                         OptionalId padding_idx, bool scale_grad_by_freq, double alpha,
                         const OptionalTensor& scale, const OptionalTensor& max_positions) {
    BagCall bags{indices,
                 offsets,
                 mode,
                 per_sample_weights,
                 include_last_offset,
                 padding_idx,
                 scale_grad_by_freq,
                 max_positions};
    check_bag_accumulate(table, grad, bags, scale);
    Work::accumulate(table, grad, std::move(bags), alpha, scale);
  }

  static at::Tensor dots(const at::Tensor& grad, const at::Tensor& weight,
                         const at::Tensor& indices, const OptionalTensor& offsets,
                         bool include_last_offset, OptionalId padding_idx, bool unrounded) {
    const BagCall bags{indices, offsets, "sum", std::nullopt, include_last_offset, padding_idx};
    check_bag_dots(grad, weight, bags);
    const at::ScalarType dtype = weight.scalar_type();
    return Work::dots(grad, weight, bags, unrounded ? at::toOpMathType(dtype) : dtype);
  }
};

}  // namespace gpuops::embedding
