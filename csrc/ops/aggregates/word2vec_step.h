// Translates a word2vec call into the terms that both devices' kernels use.
#pragma once

#include <ATen/Context.h>
#include <ATen/ops/zeros.h>

#include "kernels/word2vec/plan.h"
#include "ops/aggregates/call.h"
#include "ops/common/views.h"
#include "ops/embedding/backend.h"

namespace gpuops::aggregates {

inline IdLists id_lists(const at::Tensor& ids, const at::Tensor& offsets) {
  return {.ids = embedding::index_view(Walkable(ids, 1)),
          .offsets = embedding::index_view(Walkable(offsets, 1)),
          .size = static_cast<uint32_t>(ids.numel())};
}

// Calls `train(const Word2vecArgs&)` and returns the loss.
at::Tensor run_word2vec_step(const Word2vecCall& call, const auto& train) {
  at::Tensor loss = at::zeros({}, call.w_in.options());
  const at::Tensor labels = call.labels.to(at::kFloat).contiguous();
  const at::Tensor lr = call.lr.to(at::kFloat);
  train(Word2vecArgs{.w_in = embedding::table_view(call.w_in, call.w_in.mutable_data_ptr()),
                     .w_out = call.update_out
                                  ? embedding::table_view(call.w_out, call.w_out.mutable_data_ptr())
                                  : embedding::read_only_view(call.w_out),
                     .inputs = id_lists(call.inputs, call.input_offsets),
                     .targets = id_lists(call.targets, call.target_offsets),
                     .labels = labels.const_data_ptr<float>(),
                     .lr = lr.const_data_ptr<float>(),
                     .loss = loss.mutable_data_ptr<float>(),
                     .examples = static_cast<uint32_t>(call.input_offsets.numel() - 1),
                     .update_out = call.update_out,
                     .in_order = at::globalContext().deterministicAlgorithms()});
  return loss;
}

}  // namespace gpuops::aggregates
