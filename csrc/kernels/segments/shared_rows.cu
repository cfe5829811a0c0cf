// Sums a batch so small that a launch for its sort would cost more than reading all its ids in
// every block. A block belongs to one id and one tile of columns. The blocks whose ids are equal
// share out those columns, so a hot row gives none of them more to read than a lone one.

#include <cub/warp/warp_scan.cuh>

#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/row_source.cuh"
#include "kernels/segments/row_writer.cuh"
#include "kernels/segments/runs.cuh"

namespace gpuops::segments {
namespace {

struct Equals {
  uint32_t row;
  uint32_t count;
  uint32_t own_rank;
};

// Lists, in order, the positions whose id is that of position `own`.
__device__ Equals list_equals(const Ids& ids, uint32_t own, uint16_t* positions) {
  constexpr int kIdsPerThread = kMaxSharedRowsIds / kBlockThreads;
  static_assert(kMaxSharedRowsIds == kWarpSize * kWarpSize, "a lane counts one word of matches");
  __shared__ uint32_t matches[kWarpSize];
  __shared__ cub::WarpScan<uint32_t>::TempStorage scans[kBlockThreads / kWarpSize];
  const uint32_t lane = threadIdx.x % kWarpSize;
  const auto position_of = [](int i) { return i * kBlockThreads + threadIdx.x; };

  uint32_t rows[kIdsPerThread];
  uint32_t own_row[1];
  read_rows(ids, threadIdx.x, kBlockThreads, ids.count, rows, /*reports=*/false);
  read_rows(ids, own, 1, ids.count, own_row, /*reports=*/threadIdx.x == 0);
#pragma unroll
  for (int i = 0; i < kIdsPerThread; ++i) {
    const uint32_t word = __ballot_sync(~0U, rows[i] == own_row[0]);
    if (lane == 0) matches[position_of(i) / kWarpSize] = word;
  }
  __syncthreads();

  uint32_t before_word;
  uint32_t count;
  cub::WarpScan<uint32_t>(scans[threadIdx.x / kWarpSize])
      .ExclusiveSum(__popc(matches[lane]), before_word, count);
  const auto rank_of = [&](uint32_t position) {
    const uint32_t word = position / kWarpSize;
    return __shfl_sync(~0U, before_word, word) +
           __popc(matches[word] & ((1U << position % kWarpSize) - 1));
  };
#pragma unroll
  for (int i = 0; i < kIdsPerThread; ++i) {
    const uint32_t rank = rank_of(position_of(i));
    if (rows[i] == own_row[0]) positions[rank] = position_of(i);
  }
  const uint32_t own_rank = rank_of(own);
  __syncthreads();
  return {own_row[0], count, own_rank};
}

template <typename In, typename Writer>
__global__ void __launch_bounds__(kBlockThreads)
    shared_rows_kernel(const __grid_constant__ RunsArgs args, const __grid_constant__ Ids ids,
                       const __grid_constant__ Rows<In> source) {
  constexpr int kVector = Writer::kVector;
  using State = Run<Sum<Accumulator<In>>, kVector>;
  __shared__ uint16_t positions[kMaxSharedRowsIds];
  __shared__ State runs[kBlockThreads];
  wait_for_previous_kernel();
  const Equals equals = list_equals(ids, blockIdx.x % ids.count, positions);

  const int64_t tile = int64_t{blockIdx.x / ids.count} * kBlockThreads * kVector;
  const uint32_t vectors = min((args.table.width - tile) / kVector, int64_t{kBlockThreads});
  const int lane_bits = 32 - __clz((vectors - 1) / equals.count | 1);
  const uint32_t first_vector = equals.own_rank << lane_bits;
  if (equals.row == ids.num_rows || first_vector >= vectors) return;
  const uint32_t teams = min(kBlockThreads >> lane_bits, equals.count);
  const uint32_t team = threadIdx.x >> lane_bits;
  const uint32_t vector = first_vector + threadIdx.x - (team << lane_bits);
  const bool is_busy = vector < vectors && team < teams;
  const int64_t column = tile + vector * kVector;

  const Writer writer(args, {}, column);
  typename Writer::Old old;
  if (is_busy && team == 0) writer.fetch(equals.row, old);
  State run = State::empty();
#pragma unroll 2
  for (uint32_t rank = team; is_busy && rank < equals.count; rank += teams) {
    const auto slot = source.slot_of({positions[rank], equals.row}, rank, ids.num_rows);
    Packed<In, kVector> loaded;
    loaded.load(source.values_of(slot, column));
    source.take(run, slot, loaded.unpack(), column);
  }
  for (uint32_t distance = 1; distance < teams; distance *= 2) {
    const uint32_t place = team & (2 * distance - 1);
    if (place == distance) runs[threadIdx.x] = run;
    __syncthreads();
    if (place == 0 && team + distance < teams)
      run.join(runs[threadIdx.x + (distance << lane_bits)]);
  }
  if (is_busy && team == 0) writer.write(equals.row, run, old);
}

}  // namespace

void sum_shared_rows(const SharedRowsPlan& plan, const Job& job, cudaStream_t stream) {
  const RunsArgs args{.table = job.table, .update = job.update};
  const LaunchShape shape{.blocks = plan.blocks, .threads = kBlockThreads, .start = Start::kEarly};
  dispatch_floating(job.values.dtype, [&]<typename In>() {
    dispatch_writer<RowWriter, In, /*kMayNarrow=*/true>(args, plan.vector, [&]<typename Writer>() {
      launch(shared_rows_kernel<In, Writer>, shape, stream, args, job.ids,
             Rows<In>{job.values, nullptr});
    });
  });
}

}  // namespace gpuops::segments
