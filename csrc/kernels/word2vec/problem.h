// A word2vec step, as pointers and strides. The CPU code shares it.
#pragma once

#include "kernels/common/rows.h"

namespace gpuops::word2vec {

// Example j owns ids[offsets[j]] up to ids[offsets[j + 1]].
struct IdLists {
  IndexView ids;
  IndexView offsets;
  uint32_t size;  // of ids
};

struct Problem {
  TableView w_in;  // float32, as are the other three pointers
  TableView w_out;
  IdLists inputs;
  IdLists targets;
  const float* labels;  // contiguous
  const float* lr;
  float* loss;  // is added to
  uint32_t examples;
  bool update_out;
  bool in_order;  // one example after another, which is reproducible
};

}  // namespace gpuops::word2vec
