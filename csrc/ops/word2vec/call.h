#pragma once

#include <ATen/core/Tensor.h>

namespace gpuops::word2vec {

struct Call {
  at::Tensor w_in;
  at::Tensor w_out;
  at::Tensor inputs;
  at::Tensor input_offsets;
  at::Tensor targets;
  at::Tensor labels;
  at::Tensor target_offsets;
  at::Tensor lr;
  bool update_out;
};

}  // namespace gpuops::word2vec
