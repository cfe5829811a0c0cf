// Numbers the distinct rows of a sorted list, so that their sums can be stored without gaps.

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_scan.cuh>

#include "kernels/common/launch.cuh"
#include "kernels/embedding/stages.cuh"
#include "kernels/embedding/tuning.h"

namespace gpuops::embedding {
namespace {

struct BeginsRow {
  const Entry* entries;
  uint32_t num_rows;

  __host__ __device__ uint32_t operator()(uint32_t i) const {
    return entries[i].row < num_rows && (i == 0 || entries[i - 1].row != entries[i].row);
  }
};

// A skipped entry gets the number of distinct rows, which marks it as skipped in the new table.
__global__ void __launch_bounds__(kBlockThreads)
    rank_rows_kernel(Entry* entries, uint32_t size, uint32_t num_rows, const uint32_t* counts,
                     int64_t* rows) {
  const uint32_t i = blockIdx.x * kBlockThreads + threadIdx.x;
  if (i >= size) return;
  const uint32_t row = entries[i].row;
  const uint32_t count = counts[i];
  if (count > (i > 0 ? counts[i - 1] : 0)) rows[count - 1] = row;
  entries[i].row = row < num_rows ? count - 1 : count;
}

}  // namespace

const uint32_t* count_rows(const RowCountLayout& layout, const Entry* entries, const Ids& ids,
                           void* workspace, cudaStream_t stream) {
  const auto begins_row = thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0),
                                                          BeginsRow{entries, ids.num_rows});
  auto* counts = buffer_at<uint32_t>(workspace, layout.counts_offset);
  size_t scratch_bytes = layout.scratch_bytes;
  check_cuda(cub::DeviceScan::InclusiveSum(buffer_at<char>(workspace, layout.scratch_offset),
                                           scratch_bytes, begins_row, counts, ids.count, stream));
  return counts + ids.count - 1;
}

void rank_rows(const RowCountLayout& layout, Entry* entries, const Ids& ids, int64_t* rows,
               void* workspace, cudaStream_t stream) {
  launch(rank_rows_kernel, {ceil_div(ids.count, kBlockThreads), kBlockThreads}, stream, entries,
         ids.count, ids.num_rows, buffer_at<uint32_t>(workspace, layout.counts_offset), rows);
}

}  // namespace gpuops::embedding
