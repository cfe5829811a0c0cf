// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/embedding/plan.h"
#include "kernels/segments/problem.h"

namespace gpuops::embedding {

// `out` is contiguous. A skipped id gets zeros.
void launch_lookup(const LookupPlan& plan, const TableView& table, const segments::Ids& ids,
                   void* out, cudaStream_t stream);

}  // namespace gpuops::embedding
