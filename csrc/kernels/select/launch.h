// What the CUDA binding calls. Nothing here waits for the GPU.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/select/plan.h"

namespace gpuops::select {

// With kRadix the results are in the order of their positions, and kSort launches nothing.
void launch_topk(const TopKPlan& plan, const TopK& problem, void* workspace, cudaStream_t stream);

void launch_nearest(const NearestPlan& plan, const Nearest& problem, void* workspace,
                    cudaStream_t stream);

}  // namespace gpuops::select
