// Sums a batch so small that a launch for its sort would cost more than reading all its ids in
// every block. A warp belongs to one id and one tile of columns. The warps whose ids are equal
// share out those columns, so a hot row gives none of them more to read than a lone one.

#include "kernels/common/widen_packed.cuh"
#include "kernels/segments/equal_ids.cuh"
#include "kernels/segments/row_writer.cuh"
#include "kernels/segments/runs.cuh"

namespace gpuops::segments {
namespace {

// The sum of the equal ids' values from `first` on, a `step` at a time, which is a power of two.
// A lane adds at most kMaxSharedRowsIds / kWarpSize in sequence, and the lanes' sums form a tree.
template <typename State, int kVector, typename In>
__device__ __forceinline__ State sum_equals(const RowsView& values, const EqualIds& equals,
                                            uint32_t first, uint32_t step, int64_t column) {
  const In* columns = static_cast<const In*>(values.data) + column * values.column_stride;
  State run = State::empty();
#pragma unroll 1
  for (; first < equals.count; first += kSharedRowsBatch * step) {
    const int count = (equals.count - first + step - 1) >> (__ffs(step) - 1);
    Packed<In, kVector> loaded[kSharedRowsBatch];
#pragma unroll
    for (int i = 0; i < kSharedRowsBatch; ++i) {
      if (i >= count) break;
      loaded[i].load(columns + values.rows.offset_of<uint32_t>(equals.positions[first + i * step]));
    }
#pragma unroll
    for (int i = 0; i < kSharedRowsBatch; ++i) {
      if (i >= count) break;
      Accumulator<In> widened[kVector];
      widen(loaded[i], widened);
#pragma unroll
      for (int k = 0; k < kVector; ++k) run.values[k] += widened[k];
    }
  }
  return run;
}

template <typename In, typename Writer>
__global__ void __launch_bounds__(kSharedRowsThreads, kSharedRowsBlocksPerSm)
    shared_rows_kernel(const __grid_constant__ RunsArgs args, const __grid_constant__ Ids ids,
                       const __grid_constant__ RowsView values, const SharedRowsPlan plan) {
  constexpr int kVector = Writer::kVector;
  const uint32_t warps = blockDim.x / kWarpSize;
  using State = Run<Sum<Accumulator<In>>, kVector>;
  __shared__ EqualIdFinder finder;
  const uint32_t lane = threadIdx.x % kWarpSize;
  const uint32_t warp = threadIdx.x / kWarpSize;
  const uint32_t first_id = blockIdx.x % plan.id_tiles * warps;
  const int64_t tile = int64_t{blockIdx.x / plan.id_tiles} * plan.tile * kVector;
  const uint32_t vectors = min((args.table.width - tile) / kVector, int64_t{plan.tile});
  finder.clear();
  wait_for_previous_kernel();

  EqualIdFinder::Rows rows;
  read_rows(ids, threadIdx.x, blockDim.x, ids.count, rows, /*reports=*/false);
  uint32_t warps_row[1];
  read_rows(ids, first_id + (lane & (warps - 1)), 1, ids.count, warps_row, /*reports=*/warp == 0);
  const uint32_t row = __shfl_sync(~0U, warps_row[0], warp);
  // The values come as far as the L2 while the ids are compared.
  for (uint32_t vector = lane; row != ids.num_rows && vector < vectors; vector += kWarpSize) {
    const int64_t column = tile + vector * kVector;
    prefetch_to_l2(static_cast<const In*>(values.data) + values.rows.offset_of(first_id + warp) +
                   column * values.column_stride);
    Writer(args, {}, column).prefetch(row);
  }
  const EqualIds equals = finder.find(ids, rows, warps_row[0], first_id + warp);
  if (row == ids.num_rows) return;

  // The warp's teams take the equal ids in turn. Where those outnumber the shares of the columns,
  // the ids that get one are far apart, so as to be in different blocks.
  const int lane_bits = min(32 - __clz((vectors - 1) / equals.count), 5);
  const uint32_t lanes = 1U << lane_bits;
  const uint32_t shares = min((vectors + lanes - 1) >> lane_bits, equals.count);
  const uint32_t spacing = equals.count / shares;
  const uint32_t share = equals.own_rank / spacing;
  if (share * spacing != equals.own_rank || share >= shares) return;
#pragma unroll 1
  for (uint32_t first = share * lanes; first < vectors; first += shares * lanes) {
    const uint32_t vector = first + (lane & (lanes - 1));
    const int64_t column = tile + min(vector, vectors - 1) * kVector;
    const Writer writer(args, {}, column);
    const bool writes = lane < lanes && vector < vectors;
    typename Writer::Old old;
    if (writes) writer.fetch(row, old);
    State run = sum_equals<State, kVector, In>(values, equals, lane >> lane_bits,
                                               kWarpSize >> lane_bits, column);
#pragma unroll 1
    for (uint32_t distance = lanes; distance < min(equals.count * lanes, kWarpSize);
         distance *= 2) {
#pragma unroll
      for (auto& sum : run.values) sum += __shfl_down_sync(~0U, sum, distance);
    }
    run.count = equals.count;
    if (writes) writer.write(row, run, old);
  }
}

}  // namespace

void sum_shared_rows(const SharedRowsPlan& plan, const Job& job, cudaStream_t stream) {
  const RunsArgs args{.table = job.table, .update = job.update};
  const LaunchShape shape{
      .blocks = plan.blocks, .threads = dim3(plan.threads), .start = Start::kEarly};
  dispatch_floating(job.values.dtype, [&]<typename In>() {
    dispatch_writer<RowWriter, In, /*kMayNarrow=*/true>(args, plan.vector, [&]<typename Writer>() {
      launch(shared_rows_kernel<In, Writer>, shape, stream, args, job.ids, job.values, plan);
    });
  });
}

}  // namespace gpuops::segments
