// What the CUDA binding calls. The launcher only enqueues work on `stream`.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/tables/plan.h"

namespace gpuops::tables {

void launch_update(const UpdatePlan& plan, const Step& step, void* workspace, cudaStream_t stream);

}  // namespace gpuops::tables
