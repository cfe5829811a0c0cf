// The arguments of a word2vec step, which the CPU code shares, and how it runs on the GPU.
#pragma once

#include "kernels/common/device_limits.h"
#include "kernels/embedding/views.h"

namespace gpuops::aggregates {

// Example j owns ids[offsets[j]] up to ids[offsets[j + 1]].
struct IdLists {
  embedding::IndexView ids;
  embedding::IndexView offsets;
  uint32_t size;  // of ids
};

struct Word2vecArgs {
  embedding::TableView w_in;  // float32, as are the other three pointers
  embedding::TableView w_out;
  IdLists inputs;
  IdLists targets;
  const float* labels;  // contiguous
  const float* lr;
  float* loss;  // is added to
  uint32_t examples;
  bool update_out;
  bool in_order;  // one example after another, which is reproducible
};

struct Word2vecPlan {
  int vector;
  uint32_t examples_per_warp;
  int warps_per_block;
  int64_t blocks;
  int64_t shared_bytes;
};

// There must be an example.
Word2vecPlan plan_word2vec(const Word2vecArgs& args, const DeviceLimits& limits);

}  // namespace gpuops::aggregates
