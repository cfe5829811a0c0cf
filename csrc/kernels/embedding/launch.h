// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/embedding/plan.h"
#include "kernels/embedding/views.h"

namespace gpuops::embedding {

int64_t cub_sort_scratch_bytes(int64_t ids, int row_bits);
int64_t row_count_scratch_bytes(int64_t ids);
inline constexpr ScratchSizes kCubScratch{cub_sort_scratch_bytes, row_count_scratch_bytes};

// `out` is contiguous. A skipped id gets zeros.
void launch_lookup(const LookupPlan& plan, const TableView& table, const Ids& ids, void* out,
                   cudaStream_t stream);

void launch_pool(const PoolPlan& plan, const PoolArgs& args, void* workspace, cudaStream_t stream);

void launch_bag_dots(const BagDotsPlan& plan, const BagDotsArgs& args, void* workspace,
                     cudaStream_t stream);

// A sparse gradient takes two steps, between which the caller reads `count` and allocates.
struct SortedRows {
  Entry* entries;
  const uint32_t* count;  // of distinct rows; on the device
};
SortedRows launch_count_rows(const AccumulatePlan& plan, const AccumulateArgs& args,
                             void* workspace, cudaStream_t stream);
// Here the table has `count` rows, and `rows` gets the row that each of them stands for.
void launch_sum_counted_rows(const AccumulatePlan& plan, const AccumulateArgs& args, Entry* entries,
                             int64_t* rows, void* workspace, cudaStream_t stream);

void launch_accumulate(const AccumulatePlan& plan, const AccumulateArgs& args, void* workspace,
                       cudaStream_t stream);

}  // namespace gpuops::embedding
