#pragma once

#include "kernels/common/tree.cuh"
#include "kernels/common/widen_packed.cuh"
#include "kernels/reduce/stage.cuh"

namespace gpuops::reduce {

// One batch of a thread's rows. Its columns are kVector adjacent ones, in one load, or kSpread
// single ones that lie a team's width apart.
template <typename In, int kVector, int kSpread>
struct RowBatch {
  static constexpr int kColumns = kVector * kSpread;
  static constexpr int kRows = columns_batch(kColumns);
  Packed<In, kVector> loaded[kRows][kSpread];

  __device__ __forceinline__ void load(const In* const (&columns)[kSpread],
                                       const StridedLayout& reduced, int64_t first, int count) {
    const auto load_rows = [&](const auto& offset_of) {
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
#pragma unroll
        for (int k = 0; k < kSpread; ++k) {
          if (row < count) loaded[row][k].load(columns[k] + offset_of(row));
        }
      }
    };
    if (reduced.rank == 1) {
      const int64_t stride = reduced.dims[0].stride;
      return load_rows([&](int row) { return first * stride + row * stride; });
    }
    int64_t offsets[kRows];  // in local memory, which keeps the divisions out of the unrolled code
    const auto [run, stride] = reduced.dims[0];
#pragma unroll 1
    for (int row = 0; row < count;) {
      const int64_t index = first + row;
      const int end = min(row + run - (index - divide(index, run) * run), int64_t{count});
      int64_t offset = reduced.offset_of(index);
#pragma unroll 1
      for (; row < end; ++row, offset += stride) offsets[row] = offset;
    }
    load_rows([&](int row) { return offsets[row]; });
  }

  // Of narrow packed rows, each of the loads above would touch a line for every team. So the whole
  // block copies its teams' batches, which lie `chunk` rows apart from `first` on, in whole words.
  __device__ __forceinline__ void load_through(uint4* words, const In* first, int64_t chunk) {
    constexpr unsigned kWordsPerLane = kRows * sizeof(In) / sizeof(uint4);
    const unsigned lanes = blockDim.x;
    const unsigned pitch = staged_team_words(lanes, sizeof(In));
    uint4 copied[kWordsPerLane];
    unsigned places[kWordsPerLane];
#pragma unroll
    for (int i = 0; i < kWordsPerLane; ++i) {
      const unsigned part = threadIdx.y + i * blockDim.y;
      const unsigned team = part / kWordsPerLane, word = part % kWordsPerLane * lanes + threadIdx.x;
      copied[i] = __ldg(reinterpret_cast<const uint4*>(first + team * lanes * chunk) + word);
      places[i] = team * pitch + word;
    }
    if (chunk > kRows) __syncthreads();
#pragma unroll
    for (int i = 0; i < kWordsPerLane; ++i) words[places[i]] = copied[i];
    __syncthreads();
    const auto* own = reinterpret_cast<const Word<sizeof(In)>*>(words + threadIdx.y * pitch);
#pragma unroll
    for (int row = 0; row < kRows; ++row) loaded[row][0] = {own[row * lanes + threadIdx.x]};
  }

  template <typename R, typename Map>
  __device__ __forceinline__ auto reduce(int count, const Map& map) const {
    using Leaf = Abreast<typename R::Leaf, kColumns>;
    if constexpr (kColumns > 1) {
      return map.template specialize<In>([&](const Map& known) {
        return subtree<Leaf, kRows>(count, [&](int row) {
          typename R::Value values[kColumns];
#pragma unroll
          for (int k = 0; k < kSpread; ++k) widen(loaded[row][k], values + k * kVector);
          known.apply(values);
          return Leaf::lift(values, row);
        });
      });
    } else {
      // A branch for each single element would cost more than the element.
      constexpr int kGroup = 8;
      return subtree<Leaf, kRows / kGroup>((count + kGroup - 1) / kGroup, [&](int group) {
        const int first = group * kGroup;
        typename R::Value values[kGroup];
#pragma unroll
        for (int i = 0; i < kGroup; ++i) widen(loaded[first + i][0], values + i);
        return typename Leaf::State{
            reduce_values<typename R::Leaf>(values, map, first, count - first)};
      });
    }
  }
};

// Runs the tree over a block's teams, and leaves the results in the first team's cells.
template <typename R, int kColumns, int kCells>
__device__ void reduce_teams(typename R::State (&own)[kColumns],
                             typename R::State (&cells)[kColumns][kCells]) {
  const unsigned team = threadIdx.y;
  const int rank = team * blockDim.x + threadIdx.x;
#pragma unroll
  for (int k = 0; k < kColumns; ++k) cells[k][rank] = own[k];
  __syncthreads();
#pragma unroll 1
  for (unsigned distance = 1; distance < blockDim.y; distance *= 2) {
    if ((team & (2 * distance - 1)) == 0 && team + distance < blockDim.y) {
#pragma unroll
      for (int k = 0; k < kColumns; ++k) {
        cells[k][rank] = own[k] = R::combine(own[k], cells[k][rank + distance * blockDim.x]);
      }
    }
    __syncthreads();
  }
}

// A block owns one split of a tile of adjacent outputs. A lane owns a few of the outputs, and a
// team of lanes an adjacent chunk of the split's rows.
template <typename In, typename R, int kVector, int kSpread, typename Map>
__global__ void __launch_bounds__(kBlockThreads,
                                  columns_blocks_per_sm(kVector* kSpread,
                                                        R::kHasIndex ||
                                                            sizeof(typename R::Value) == 8))
    columns_kernel(const __grid_constant__ Stage<Map> stage) {
  using Batch = RowBatch<In, kVector, kSpread>;
  constexpr int kColumns = Batch::kColumns;
  using Columns = Abreast<R, kColumns>;
  constexpr int kBankPadding = 4;
  __shared__ typename R::State cells[kColumns][kBlockThreads + kBankPadding];
  extern __shared__ uint4 words[];  // any staged batches, and then the stacks
  const Shape& shape = stage.shape;
  const ColumnsPlan& plan = stage.columns;
  const int threads = plan.lanes * plan.teams;
  const int rank = threadIdx.y * plan.lanes + threadIdx.x;

  const uint32_t tiles = plan.column_tiles;
  const uint32_t split = stage.splits == 1 ? 0 : blockIdx.x / tiles;
  const int64_t tile_first = int64_t{blockIdx.x - split * tiles} * (plan.lanes * kColumns);
  const int tile_size = min(int64_t{plan.lanes * kColumns}, shape.outputs - tile_first);
  const int first_column = threadIdx.x * kVector;
  int64_t offsets[kSpread];
  offsets_of(shape.kept, tile_first + first_column, plan.lanes, offsets);
  const In* columns[kSpread];
#pragma unroll
  for (int k = 0; k < kSpread; ++k) {
    // A column past the end reads the thread's first again, and is not written.
    columns[k] = static_cast<const In*>(stage.in) +
                 (first_column + k * plan.lanes < tile_size ? offsets[k] : offsets[0]);
  }
  const int64_t split_rows = plan.teams * plan.chunk;
  const int64_t first_row = split * split_rows + threadIdx.y * plan.chunk;
  const bool is_staged =
      kColumns == 1 && plan.staged_words > 0 && (split + 1) * split_rows <= shape.length;
  const int rows =
      first_column < tile_size ? max(min(plan.chunk, shape.length - first_row), int64_t{0}) : 0;
  stage.begin();

  const Stack stack{reinterpret_cast<typename Columns::State*>(words + plan.staged_words) + rank,
                    threads};
  auto state =
      reduce_in_turn<Columns>((rows + Batch::kRows - 1) / Batch::kRows, stack, [&](int number) {
        const int done = number * Batch::kRows;
        Batch batch;
        if (!is_staged) {
          batch.load(columns, shape.reduced, first_row + done, min(rows - done, Batch::kRows));
        } else if constexpr (kColumns == 1) {
          const int64_t skipped = (split * split_rows + done) * plan.lanes;
          batch.load_through(words, static_cast<const In*>(stage.in) + skipped, plan.chunk);
        }
        return Columns::from_leaf(batch.template reduce<R>(rows - done, stage.map),
                                  first_row + done);
      });

  // The whole block writes the results, adjacent outputs from adjacent lanes.
  if (kVector > 1 || plan.teams > 1) reduce_teams<R>(state.of, cells);
  if (rank >= (kVector > 1 ? tile_size : min(tile_size, plan.lanes))) return;
  if constexpr (kVector > 1) {
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      const unsigned column = rank + k * threads;
      state.of[k] = cells[column % kVector][column / kVector];
    }
  }
  stage.sink.template write<R>(state.of, tile_first + rank, kVector > 1 ? threads : plan.lanes,
                               tile_first + tile_size, split);
}

}  // namespace gpuops::reduce
