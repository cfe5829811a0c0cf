// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include "kernels/broadcast/gradient_plan.h"
#include "kernels/broadcast/plan.h"
#include "kernels/common/stream.h"

namespace gpuops::broadcast {

void launch_map(const MapPlan& plan, cudaStream_t stream);

void launch_reduce(const ReducePlan& plan, void* workspace, cudaStream_t stream);

void launch_gradients(const GradientPlan& plan, const Problem& problem, const Backward& backward,
                      void* workspace, cudaStream_t stream);

}  // namespace gpuops::broadcast
