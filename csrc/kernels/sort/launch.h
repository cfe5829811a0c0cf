// What the CUDA binding calls. Nothing here waits for the GPU.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/sort/plan.h"

namespace gpuops::sort {

int64_t radix_scratch_bytes(int64_t length, int key_bytes);

void launch_sort(const Plan& plan, void* workspace, cudaStream_t stream);

}  // namespace gpuops::sort
