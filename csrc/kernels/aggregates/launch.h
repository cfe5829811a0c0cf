// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include "kernels/aggregates/plan.h"
#include "kernels/common/stream.h"

namespace gpuops::aggregates {

// Only the pairs' positions are written.
void launch_dots(const Pairs& pairs, DotResults out, void* workspace, cudaStream_t stream);

void launch_axpys(const Pairs& pairs, const Scalars& alpha, cudaStream_t stream);

void launch_products(const Plan& plan, Dtype dtype, void* workspace, cudaStream_t stream);

}  // namespace gpuops::aggregates
