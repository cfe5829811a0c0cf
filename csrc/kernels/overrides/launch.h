// What the CUDA binding calls. The launcher only enqueues work on `stream`.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/overrides/problem.h"

namespace gpuops::overrides {

void launch_flat_ids(const FlatIds& ids, int64_t* out, cudaStream_t stream);

}  // namespace gpuops::overrides
