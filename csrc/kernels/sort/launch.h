// What the CUDA binding calls. It only enqueues work on `stream`.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/sort/plan.h"

namespace gpuops::sort {

void launch_sort(const Plan& plan, void* workspace, cudaStream_t stream);

}  // namespace gpuops::sort
