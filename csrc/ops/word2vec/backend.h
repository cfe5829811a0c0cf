// The operator, written once over a backend that has one function:
//
//   static void train(const at::Tensor& w_in, const Problem&);
//
// Everything but the values of ids and offsets has been checked when it is called.
#pragma once

#include <ATen/Context.h>

#include "kernels/word2vec/problem.h"
#include "ops/common/results.h"
#include "ops/common/views.h"
#include "ops/word2vec/checks.h"
#include "ops/word2vec/operators.h"

namespace gpuops::word2vec {

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) { m.impl(Step::name, TORCH_FN(step)); }

 private:
  static at::Tensor step(const at::Tensor& w_in, const at::Tensor& w_out, const at::Tensor& inputs,
                         const at::Tensor& input_offsets, const at::Tensor& targets,
                         const at::Tensor& labels, const at::Tensor& target_offsets,
                         const at::Tensor& lr, bool update_out) {
    check_step(
        {w_in, w_out, inputs, input_offsets, targets, labels, target_offsets, lr, update_out});
    at::Tensor loss = empty_beside(w_in, {}, at::kFloat);
    if (wants_only_shapes(loss)) return loss;
    const at::Tensor packed_labels = labels.to(at::kFloat).contiguous();
    const at::Tensor rate = lr.to(at::kFloat);
    Backend::train(w_in, {.w_in = table_to_write(w_in),
                          .w_out = update_out ? table_to_write(w_out) : table_to_read(w_out),
                          .inputs = id_lists(inputs, input_offsets),
                          .targets = id_lists(targets, target_offsets),
                          .labels = static_cast<const float*>(address_to_read(packed_labels)),
                          .lr = static_cast<const float*>(address_to_read(rate)),
                          .loss = static_cast<float*>(address_to_write(loss.zero_())),
                          .examples = static_cast<uint32_t>(input_offsets.numel() - 1),
                          .update_out = update_out,
                          .in_order = at::globalContext().deterministicAlgorithms()});
    return loss;
  }

  static IdLists id_lists(const at::Tensor& ids, const at::Tensor& offsets) {
    return {index_view({ids, 1}), index_view({offsets, 1}), static_cast<uint32_t>(ids.numel())};
  }
};

}  // namespace gpuops::word2vec
