// The word2vec step as callers see it: its schema and its C++ function.

#include "ops/word2vec/operators.h"

namespace gpuops::word2vec {

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(m,
                  "word2vec_step_(Tensor(a!) w_in, Tensor(b!) w_out, Tensor inputs, "
                  "Tensor input_offsets, Tensor targets, Tensor labels, Tensor target_offsets, "
                  "Tensor lr, *, bool update_out=True) -> Tensor");
}

}  // namespace gpuops::word2vec

namespace gpuops::ops {

at::Tensor word2vec_step_(const at::Tensor& w_in, const at::Tensor& w_out, const at::Tensor& inputs,
                          const at::Tensor& input_offsets, const at::Tensor& targets,
                          const at::Tensor& labels, const at::Tensor& target_offsets,
                          const at::Tensor& lr, bool update_out) {
  return word2vec::Step::call(w_in, w_out, inputs, input_offsets, targets, labels, target_offsets,
                              lr, update_out);
}

}  // namespace gpuops::ops
