// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/word2vec/plan.h"

namespace gpuops::word2vec {

void launch_word2vec(const Plan& plan, const Problem& args, cudaStream_t stream);

}  // namespace gpuops::word2vec
