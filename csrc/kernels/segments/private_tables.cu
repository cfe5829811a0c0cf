#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/teams.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

// A block owns a slice of the ids, in their given order. Each thread sums its columns into a column
// of shared memory that has a cell for every table row and that no other thread touches, so there
// is neither a sort nor an atomic. The block then adds its teams' cells up into one partial a row.
template <typename In, int kVector>
__global__ void __launch_bounds__(kBlockThreads, kPrivateBlocksPerSm)
    private_tables_kernel(const PrivateTablesPlan plan, const __grid_constant__ Job job,
                          const Partials partials) {
  using Acc = Accumulator<In>;
  using Cell = Vector<Acc, kVector>;
  extern __shared__ uint4 shared_words[];
  __shared__ uint32_t counts[kPrivateMaxRows];
  Cell* cells = reinterpret_cast<Cell*>(shared_words);  // [row][thread]
  let_next_kernel_start();

  const TeamThread thread(plan.teams);
  const int num_rows = job.ids.num_rows;
  const int teams = plan.teams.teams;
  const int lanes = plan.teams.lanes;
  for (int row = 0; row < num_rows; ++row) cells[row * thread.block_size + thread.rank] = {};
  for (int row = thread.rank; row < num_rows; row += thread.block_size) counts[row] = 0;
  __syncthreads();

  const uint32_t slice = thread.row_tile;
  const uint32_t begin = slice * teams * plan.chunk;
  const uint32_t end =
      thread.column < job.table.width ? min(begin + teams * plan.chunk, job.ids.count) : begin;
  const In* columns =
      static_cast<const In*>(job.values.data) + thread.column * job.values.column_stride;
  for (uint32_t first = begin + thread.team; first < end; first += teams * kLoadsInFlight) {
    int64_t offsets[kLoadsInFlight];
    offsets_of(job.values.rows, first, teams, offsets);
    Packed<In, kVector> loaded[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (first + i * teams < end) loaded[i].load(columns + offsets[i]);
    }
    uint32_t rows[kLoadsInFlight];
    read_rows(job.ids, first, teams, end, rows);
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (rows[i] == num_rows) continue;
      const Vector<In, kVector> values = loaded[i].unpack();
      Cell& cell = cells[rows[i] * thread.block_size + thread.rank];
      Cell sum = cell;
#pragma unroll
      for (int k = 0; k < kVector; ++k) sum[k] += widen(values[k]);
      cell = sum;
      if (thread.column == 0) atomicAdd(&counts[rows[i]], 1);
    }
  }
  __syncthreads();

  if (thread.column >= job.table.width) return;
  for (int row = thread.team; row < num_rows; row += teams) {
    Cell sum = {};
#pragma unroll 8
    for (int team = 0; team < teams; ++team) {
      const Cell cell = cells[row * thread.block_size + team * lanes + threadIdx.x];
#pragma unroll
      for (int k = 0; k < kVector; ++k) sum[k] += cell[k];
    }
    const uint32_t index = row * plan.slices + slice;
    store(static_cast<Acc*>(partials.values) + index * job.table.width + thread.column, sum);
    if (thread.column == 0) {
      partials.entries[index] = {.position = index, .row = static_cast<uint32_t>(row)};
      partials.counts[index] = counts[row];
    }
  }
}

}  // namespace

void sum_into_private_tables(const PrivateTablesPlan& plan, const Job& job,
                             const Partials& partials, cudaStream_t stream) {
  const Teams& teams = plan.teams;
  dispatch_floating(job.values.dtype, [&]<typename In>() {
    constexpr int kSumBytes = sizeof(Accumulator<In>);
    dispatch_power_of_two<1, kMaxVectorBytes / kSumBytes>(teams.vector, [&]<int kVector>() {
      const size_t cells = size_t{job.ids.num_rows} * teams.lanes * teams.teams;
      launch(private_tables_kernel<In, kVector>,
             {plan.slices * teams.column_tiles, threads_of(teams), cells * kVector * kSumBytes},
             stream, plan, job, partials);
    });
  });
}

}  // namespace gpuops::segments
