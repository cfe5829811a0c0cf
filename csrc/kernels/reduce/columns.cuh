#pragma once

#include "kernels/common/vector.cuh"
#include "kernels/reduce/stage.cuh"
#include "kernels/reduce/tree.cuh"

namespace gpuops::reduce {

// Puts the loads of `count` rows, from row `first`, in flight.
template <typename In, int kVector, int kBatch>
__device__ __forceinline__ void load_rows(const In* columns, const StridedLayout& reduced, int64_t first, int count,
                          Packed<In, kVector> (&loaded)[kBatch]) {
  if (reduced.rank == 1) {
    const int64_t stride = reduced.dims[0].stride;
    const In* row = columns + first * stride;
#pragma unroll
    for (int i = 0; i < kBatch; ++i, row += stride) {
      if (i < count) loaded[i].load(row);
    }
    return;
  }
  int64_t offsets[kBatch];  // in local memory, which keeps the divisions out of the unrolled code
#pragma unroll 1
  for (int i = 0; i < count; ++i) offsets[i] = reduced.offset_of(first + i);
#pragma unroll
  for (int i = 0; i < kBatch; ++i) {
    if (i < count) loaded[i].load(columns + offsets[i]);
  }
}

template <typename R, typename In, int kVector, int kBatch, typename Map>
__device__ __forceinline__ auto reduce_rows(const Packed<In, kVector> (&loaded)[kBatch], int count, const Map& map) {
  using Leaf = Abreast<typename R::Leaf, kVector>;
  if constexpr (kVector > 1) {
    return subtree<Leaf, kBatch>(count, [&](int row) {
      const Vector<In, kVector> elements = loaded[row].unpack();
      typename R::Value values[kVector];
#pragma unroll
      for (int k = 0; k < kVector; ++k) values[k] = widen(elements[k]);
      map.apply(values);
      return Leaf::lift(values, row);
    });
  } else {
    // A branch for each single element would cost more than the element.
    constexpr int kGroup = 8;
    return subtree<Leaf, kBatch / kGroup>((count + kGroup - 1) / kGroup, [&](int group) {
      const int first = group * kGroup;
      typename R::Value values[kGroup];
#pragma unroll
      for (int i = 0; i < kGroup; ++i) values[i] = widen(loaded[first + i].unpack()[0]);
      return typename Leaf::State{reduce_values<typename R::Leaf>(values, map, first, count - first)};
    });
  }
}

// A block owns one split of a tile of adjacent outputs. A lane owns kVector of the outputs, and a
// team of lanes an adjacent chunk of the split's rows. The teams' states meet in shared memory, from
// where the whole block writes them out, one output a lane.
template <typename In, typename R, int kVector, typename Map>
__global__ void __launch_bounds__(kBlockThreads, 2)
    columns_kernel(const __grid_constant__ Stage<Map> stage) {
  using Columns = Abreast<R, kVector>;
  constexpr int kBatch = columns_batch(kVector);
  __shared__ alignas(16) typename Columns::State states[kBlockThreads];
  const Shape& shape = stage.shape;
  const ColumnsPlan& plan = stage.columns;
  const int team = threadIdx.y;
  const int rank = team * plan.lanes + threadIdx.x;

  const uint32_t split = blockIdx.x / static_cast<uint32_t>(plan.column_tiles);
  const int64_t tile_first = (blockIdx.x - split * plan.column_tiles) * plan.lanes * kVector;
  const int64_t tile_end = min(tile_first + plan.lanes * kVector, shape.outputs);
  const int64_t output = tile_first + threadIdx.x * kVector;
  const In* columns = static_cast<const In*>(stage.in) + shape.kept.offset_of(output);
  const int64_t first_row = (int64_t{split} * plan.teams + team) * plan.chunk;
  const int64_t rows = output < tile_end ? min(plan.chunk, shape.length - first_row) : 0;
  stage.begin();

  auto state = reduce_in_turn<Columns>(ceil_div(rows, kBatch), [&](int batch) {
    const int64_t done = int64_t{batch} * kBatch;
    const int count = min(rows - done, int64_t{kBatch});
    Packed<In, kVector> loaded[kBatch];
    load_rows(columns, shape.reduced, first_row + done, count, loaded);
    return Columns::from_leaf(reduce_rows<R>(loaded, count, stage.map), first_row + done);
  });

  states[rank] = state;
  __syncthreads();
#pragma unroll 1
  for (int distance = 1; distance < plan.teams; distance *= 2) {
    if ((team & (2 * distance - 1)) == 0 && team + distance < plan.teams) {
      state = Columns::combine(state, states[rank + distance * plan.lanes]);
      states[rank] = state;
    }
    __syncthreads();
  }

  if (tile_first + rank >= tile_end) return;
  const int threads = plan.lanes * plan.teams;
#pragma unroll
  for (int i = 0; i < kVector; ++i) {
    const unsigned column = rank + i * threads;
    state.of[i] = states[column / kVector].of[column % kVector];
  }
  stage.sink.template write<R>(state.of, tile_first + rank, threads, tile_end, split);
}

}  // namespace gpuops::reduce
