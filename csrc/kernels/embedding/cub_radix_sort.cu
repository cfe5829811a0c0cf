#include <cub/device/device_radix_sort.cuh>

#include "kernels/common/integer_math.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/embedding/read_ids.cuh"
#include "kernels/embedding/stages.cuh"
#include "kernels/embedding/tuning.h"

namespace gpuops::embedding {
namespace {

constexpr int kIdsPerThread = 4;
constexpr int kIdsPerBlock = kBlockThreads * kIdsPerThread;

__global__ void __launch_bounds__(kBlockThreads)
    list_entries_kernel(const __grid_constant__ Ids ids, Entry* entries) {
  const uint32_t first = blockIdx.x * kIdsPerBlock + threadIdx.x;
  uint32_t rows[kIdsPerThread];
  read_rows(ids, first, kBlockThreads, ids.count, rows);
#pragma unroll
  for (int i = 0; i < kIdsPerThread; ++i) {
    const uint32_t position = first + i * kBlockThreads;
    if (position < ids.count) entries[position] = {position, rows[i]};
  }
}

}  // namespace

Entry* cub_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream) {
  launch(list_entries_kernel, {ceil_div(ids.count, kIdsPerBlock), kBlockThreads}, stream, ids,
         buffer_at<Entry>(workspace, plan.entries_offset));

  constexpr int kFirstRowBit = 8 * offsetof(Entry, row);
  cub::DoubleBuffer<uint64_t> entries(buffer_at<uint64_t>(workspace, plan.entries_offset),
                                      buffer_at<uint64_t>(workspace, plan.spare_entries_offset));
  size_t scratch_bytes = plan.scratch_bytes;
  check_cuda(cub::DeviceRadixSort::SortKeys(buffer_at<char>(workspace, plan.scratch_offset),
                                            scratch_bytes, entries, ids.count, kFirstRowBit,
                                            kFirstRowBit + plan.row_bits, stream));
  return reinterpret_cast<Entry*>(entries.Current());
}

}  // namespace gpuops::embedding
