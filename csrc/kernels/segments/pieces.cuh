// Reduces each run of Groups so that its bits depend on that run alone.
//
// A run is cut into pieces of kPiece entries, counted from its own start. A block owns a tile of
// the list, and a team the pieces that start in its share of the tile. So skew cannot unbalance the
// work, and rows of several short runs are in flight at once. The pieces of a longer run become
// partials for merge_pieces.cuh. Further blocks write the rows that have no entry.
//
// The Reducer is one of reducers.cuh. A Source and a Writer are made from the job and a thread's
// first column, and serve kVector columns:
//
//   Source::kBatch                    the entries that it can have in flight
//   source.load(slots, count, batch)  starts the loads of up to that many, into a Source::Batch
//   source.take<Reducer>(batch, i, states)
//   writer.write(row, states, count)
//   writer.write_empty(row)
#pragma once

#include "kernels/common/launch.cuh"
#include "kernels/common/teams.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/merge_pieces.cuh"

namespace gpuops::segments {

// Rows of one entry each are dealt round the teams, so that neighbours write neighbouring memory.
__device__ inline void stage_slots(const PieceList& list, uint32_t begin, uint32_t size, int share,
                                   Slot* slots) {
  constexpr int kBatch = 4;
  const uint32_t threads = blockDim.x * blockDim.y;
#pragma unroll 1
  for (uint32_t first = threadIdx.y * blockDim.x + threadIdx.x; first < size;
       first += kBatch * threads) {
    Slot read[kBatch];
    read_slots(list, begin + first, threads, read);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t at = first + i * threads;
      if (at >= size) break;
      slots[list.groups.entries ? at : at % blockDim.y * share + at / blockDim.y] = read[i];
    }
  }
  __syncthreads();
}

template <typename Writer>
__device__ void write_empty_rows(const Groups& groups, int64_t begin, int size,
                                 const Writer& writer) {
  const uint32_t end = min(begin + size, int64_t{groups.num_rows});
#pragma unroll 1
  for (uint32_t first = begin + threadIdx.y; first < end; first += kLoadsInFlight * blockDim.y) {
    bool is_empty[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const uint32_t* bounds = groups.offsets + min(first + i * blockDim.y, end - 1);
      is_empty[i] = __ldcg(bounds) == __ldcg(bounds + 1);
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const uint32_t row = first + i * blockDim.y;
      if (row < end && is_empty[i]) writer.write_empty(row);
    }
  }
}

// The last slot ends a piece. So what a batch holds beyond it may be taken, and is never written.
template <typename Reducer, typename Source, typename Writer, typename Keep>
__device__ __forceinline__ void reduce_pieces(const Slot* tile, int first, int count,
                                              const Source& source, const Writer& writer,
                                              const Keep& keep_partial) {
  constexpr int kBatch = Source::kBatch;
  Vector<typename Reducer::State, Source::kVector> states;
  const auto clear = [&] {
#pragma unroll
    for (int k = 0; k < Source::kVector; ++k) states[k] = Reducer::identity();
  };
  clear();
#pragma unroll 1
  for (; count > 0; count -= kBatch, first += kBatch) {
    const Slot* slots = tile + first;
    typename Source::Batch batch;
    source.load(slots, count, batch);
    uint32_t ends = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) ends |= static_cast<uint32_t>(slots[i].ends_piece) << i;
    if (count < kBatch) ends &= (1U << count) - 1;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      source.template take<Reducer>(batch, i, states);
      if (!(ends >> i & 1)) continue;
      const Slot slot = slots[i];
      if (slot.piece == Piece::kWholeRun) {
        writer.write(slot.row, states, slot.rank + 1);
      } else if (slot.piece != Piece::kSkipped) {
        keep_partial(first + i - slot.rank, slot.piece == Piece::kFirst, states);
      }
      clear();
    }
  }
}

template <typename Source, typename Reducer, typename Writer, typename Job>
__global__ void __launch_bounds__(kBlockThreads, kPieceBlocksPerSm)
    pieces_kernel(const __grid_constant__ PiecesPlan plan, const __grid_constant__ PieceList list,
                  const __grid_constant__ Job job, typename Reducer::State* partials) {
  extern __shared__ uint4 shared_words[];
  Slot* slots = reinterpret_cast<Slot*>(shared_words);
  let_next_kernel_start();
  wait_for_previous_kernel();

  const uint32_t tiles = plan.entry_tiles + plan.row_tiles;
  const uint32_t column_tiles = plan.teams.column_tiles;
  const uint32_t tile = plan.is_sliced ? blockIdx.x % tiles : blockIdx.x / column_tiles;
  const uint32_t column_tile = plan.is_sliced ? blockIdx.x / tiles : blockIdx.x % column_tiles;
  const int64_t column = (int64_t{column_tile} * blockDim.x + threadIdx.x) * Source::kVector;
  const bool has_columns = column < list.width;
  const Writer writer(job, column);
  if (tile >= plan.entry_tiles) {
    const int64_t first_row = (tile - plan.entry_tiles) * plan.row_tile;
    if (has_columns) write_empty_rows(list.groups, first_row, plan.row_tile, writer);
    return;
  }

  const bool is_grouped = list.groups.entries != nullptr;
  const uint32_t begin = tile * plan.tile();
  // The last piece may run over the tile's end.
  const int size = min(list.groups.count - begin, plan.tile() + (is_grouped ? kPiece : 0));
  stage_slots(list, begin, size, plan.share, slots);
  if (!has_columns) return;

  const auto next_start = [&](int at) { return at < size ? at + slots[at].to_start : size; };
  int first = threadIdx.y * plan.share;
  int count = (size + blockDim.y - 1 - threadIdx.y) / blockDim.y;
  const Source source(job, column);
  if (is_grouped) {
    count = next_start(first + plan.share) - next_start(first);
    first = next_start(first);
  }
  reduce_pieces<Reducer>(slots, first, count, source, writer,
                         [&](int start, bool is_first, const auto& states) {
                           const int64_t partial = partial_of(begin + start, is_first);
                           store(partials + partial * list.width + column, states);
                         });
}

// `AnyWriter` serves the merges, one column a thread. It may take its dtype at run time.
template <typename Source, typename Reducer, typename Writer, typename AnyWriter, typename Job>
void launch_pieces(const PiecesPlan& plan, const PieceList& list, const Job& job, void* workspace,
                   cudaStream_t stream) {
  auto* partials = static_cast<typename Reducer::State*>(workspace);
  launch(pieces_kernel<Source, Reducer, Writer, Job>,
         {plan.blocks(), threads_of(plan.teams),
          (plan.tile() + kPiece + Source::kBatch) * sizeof(Slot), Start::kEarly},
         stream, plan, list, job, partials);
  launch_merges<Reducer, AnyWriter>(plan, list, job, partials, stream);
}

}  // namespace gpuops::segments
