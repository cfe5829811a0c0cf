// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/aggregates/plan.h"
#include "kernels/aggregates/word2vec_plan.h"

namespace gpuops::aggregates {

// Only the pairs' positions are written.
void launch_dots(const Pairs& pairs, DotResults out, void* workspace, cudaStream_t stream);

void launch_axpys(const Pairs& pairs, const Scalars& alpha, cudaStream_t stream);

void launch_products(std::span<const Product> products, Dtype dtype, void* workspace,
                     cudaStream_t stream);

void launch_word2vec(const Word2vecPlan& plan, const Word2vecArgs& args, cudaStream_t stream);

}  // namespace gpuops::aggregates
