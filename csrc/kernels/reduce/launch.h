// What the CUDA binding calls. It only enqueues work on `stream`.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/reduce/plan.h"

namespace gpuops::reduce {

void launch_reduce(const Plan& plan, const Operands& operands, void* workspace,
                   cudaStream_t stream);

}  // namespace gpuops::reduce
