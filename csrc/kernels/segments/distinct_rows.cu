// Numbers the distinct rows of a sorted list, so that their sums can be stored without gaps.

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_scan.cuh>

#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

// CUDA 12.6's CUB counts a scan's items in an int, so a longer list is scanned in parts.
constexpr int64_t kLongestScan = 1 << 30;

// How many rows an entry adds to the count. A part's first also adds those of the parts before.
struct NewRows {
  const Entry* entries;
  uint32_t num_rows;
  uint32_t* counts;
  uint32_t first;

  __host__ __device__ uint32_t operator()(uint32_t i) const {
    const bool begins_row =
        entries[i].row < num_rows && (i == 0 || entries[i - 1].row != entries[i].row);
    return begins_row + (i == first && i > 0 ? counts[i - 1] : 0);
  }
};

// Without `scratch`, it only sets `scratch_bytes`.
void count_part(void* scratch, size_t& scratch_bytes, const NewRows& part, int64_t ids,
                cudaStream_t stream) {
  const auto new_rows =
      thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(part.first), part);
  const auto size = static_cast<int>(std::min(ids - part.first, kLongestScan));
  check_cuda(cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, new_rows,
                                           part.counts + part.first, size, stream));
}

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

int64_t row_count_scratch_bytes(int64_t ids) {
  size_t bytes = 0;
  count_part(nullptr, bytes, {}, ids, nullptr);
  return bytes;
}

const uint32_t* count_rows(const RowCountLayout& layout, const Entry* entries, const Ids& ids,
                           void* workspace, cudaStream_t stream) {
  auto* counts = buffer_at<uint32_t>(workspace, layout.counts_offset);
  for (int64_t first = 0; first < ids.count; first += kLongestScan) {
    size_t scratch_bytes = layout.scratch_bytes;
    count_part(buffer_at<char>(workspace, layout.scratch_offset), scratch_bytes,
               {entries, ids.num_rows, counts, static_cast<uint32_t>(first)}, ids.count, stream);
  }
  return counts + ids.count - 1;
}

void rank_rows(const RowCountLayout& layout, Entry* entries, const Ids& ids, int64_t* rows,
               void* workspace, cudaStream_t stream) {
  launch(rank_rows_kernel, {ceil_div(ids.count, kBlockThreads), kBlockThreads}, stream, entries,
         ids.count, ids.num_rows, buffer_at<uint32_t>(workspace, layout.counts_offset), rows);
}

}  // namespace gpuops::segments
