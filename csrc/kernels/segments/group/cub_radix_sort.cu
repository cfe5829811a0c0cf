#include <cub/device/device_radix_sort.cuh>

#include "kernels/common/integer_math.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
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

// Without `scratch`, it only sets `scratch_bytes`.
void sort_by_row(void* scratch, size_t& scratch_bytes, cub::DoubleBuffer<uint64_t>& entries,
                 uint32_t size, int row_bits, cudaStream_t stream) {
  constexpr int kFirstRowBit = 8 * offsetof(Entry, row);
  check_cuda(cub::DeviceRadixSort::SortKeys(scratch, scratch_bytes, entries, size, kFirstRowBit,
                                            kFirstRowBit + row_bits, stream));
}

}  // namespace

int64_t cub_sort_scratch_bytes(int64_t ids, int row_bits) {
  cub::DoubleBuffer<uint64_t> no_entries;
  size_t bytes = 0;
  sort_by_row(nullptr, bytes, no_entries, ids, row_bits, nullptr);
  return bytes;
}

Entry* cub_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream) {
  launch(list_entries_kernel, {ceil_div(ids.count, kIdsPerBlock), kBlockThreads}, stream, ids,
         buffer_at<Entry>(workspace, plan.entries_offset));

  cub::DoubleBuffer<uint64_t> entries(buffer_at<uint64_t>(workspace, plan.entries_offset),
                                      buffer_at<uint64_t>(workspace, plan.spare_entries_offset));
  size_t scratch_bytes = plan.scratch_bytes;
  sort_by_row(buffer_at<char>(workspace, plan.scratch_offset), scratch_bytes, entries, ids.count,
              plan.row_bits, stream);
  return reinterpret_cast<Entry*>(entries.Current());
}

}  // namespace gpuops::segments
