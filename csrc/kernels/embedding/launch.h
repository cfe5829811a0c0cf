// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/embedding/plan.h"
#include "kernels/embedding/views.h"

namespace gpuops::embedding {

// `out` is contiguous. A skipped id gets zeros.
void launch_lookup(const LookupPlan& plan, const TableView& table, const Ids& ids, void* out,
                   cudaStream_t stream);

void launch_accumulate(const AccumulatePlan& plan, const AccumulateArgs& args, void* workspace,
                       cudaStream_t stream);

}  // namespace gpuops::embedding
