// The zeros of an overwritten table. Both kernels run beside work that leaves the memory bus idle.

#include <cub/thread/thread_search.cuh>

#include "kernels/common/integer_math.h"
#include "kernels/common/launch.cuh"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

constexpr int kVectorsPerThread = 4;
constexpr int kVectorsPerBlock = kBlockThreads * kVectorsPerThread;
constexpr int kWarpsPerBlock = kBlockThreads / kWarpSize;

// Neither kernel needs the one before it, but whatever follows may count on both having ended.
__device__ void end_after_previous_kernel() {
  if (blockIdx.x == gridDim.x - 1) wait_for_previous_kernel();
}

__global__ void __launch_bounds__(kBlockThreads) zero_bytes_kernel(char* data, int64_t bytes) {
  let_next_kernel_start();
  const int64_t vectors = bytes / kMaxVectorBytes;
#pragma unroll
  for (int i = 0; i < kVectorsPerThread; ++i) {
    const int64_t at = int64_t{blockIdx.x} * kVectorsPerBlock + i * kBlockThreads + threadIdx.x;
    if (at < vectors) reinterpret_cast<uint4*>(data)[at] = {};
  }
  const int64_t leftover = vectors * kMaxVectorBytes + threadIdx.x;
  if (blockIdx.x == 0 && leftover < bytes) data[leftover] = 0;
  end_after_previous_kernel();
}

// A warp owns 32 rows by 32 vectors. Each lane searches the sorted list for one of the rows, and
// then each zeroes one vector of every row that was not found.
__global__ void __launch_bounds__(kBlockThreads)
    zero_missed_rows_kernel(uint4* table, int64_t row_vectors, int64_t first_row, int64_t end_row,
                            const Entry* entries, uint32_t size) {
  const int lane = threadIdx.x % kWarpSize;
  const int64_t warp = int64_t{blockIdx.x} * kWarpsPerBlock + threadIdx.x / kWarpSize;
  const int64_t column_tiles = ceil_div(row_vectors, kWarpSize);
  const int64_t warp_row = first_row + warp / column_tiles * kWarpSize;
  const int64_t column = warp % column_tiles * kWarpSize + lane;

  const int64_t row = warp_row + lane;
  const uint32_t found = cub::LowerBound(reinterpret_cast<const uint64_t*>(entries), size,
                                         static_cast<uint64_t>(row) << 32);
  const bool is_missed = row < end_row && (found == size || entries[found].row != row);
  const uint32_t missed = __ballot_sync(~0U, is_missed);
  if (column < row_vectors) {
#pragma unroll
    for (int i = 0; i < kWarpSize; ++i) {
      if (missed >> i & 1) table[(warp_row + i) * row_vectors + column] = {};
    }
  }
  end_after_previous_kernel();
}

int64_t row_bytes_of(const TableView& table) { return table.width * size_of(table.dtype); }

}  // namespace

void zero_first_rows(const TableView& table, int64_t rows, bool beside_sort, cudaStream_t stream) {
  const int64_t bytes = rows * row_bytes_of(table);
  if (bytes == 0) return;
  launch(zero_bytes_kernel,
         {.blocks = ceil_div(bytes, kVectorsPerBlock * kMaxVectorBytes),
          .threads = kBlockThreads,
          .start = beside_sort ? Start::kEarly : Start::kInOrder},
         stream, static_cast<char*>(table.data), bytes);
}

void zero_missed_rows(const TableView& table, int64_t rows, const Entry* entries, uint32_t size,
                      cudaStream_t stream) {
  if (rows == 0) return;
  const int64_t row_vectors = row_bytes_of(table) / kMaxVectorBytes;
  const int64_t warps = ceil_div(rows, kWarpSize) * ceil_div(row_vectors, kWarpSize);
  launch(
      zero_missed_rows_kernel,
      {.blocks = ceil_div(warps, kWarpsPerBlock), .threads = kBlockThreads, .start = Start::kEarly},
      stream, static_cast<uint4*>(table.data), row_vectors, table.num_rows - rows,
      int64_t{table.num_rows}, entries, size);
}

}  // namespace gpuops::segments
