// Reduces the runs of equal rows in a sorted list.
//
// Work is cut by position in the list and never by run, so skew cannot unbalance it. A block owns a
// tile of the list, a team a chunk of the tile, and a thread a few columns of the chunk. A run that
// lies inside a chunk goes straight to the table; one that crosses chunks is joined in shared
// memory. A tile's first and last runs may go on in other tiles. They become partials, which form a
// far shorter sorted list for the next launch of this kernel.
//
// The Reducer is one of reducers.cuh whose state is a value. A Source says what an entry brings:
//
//   Element                    the type of its values
//   Slot                       an entry, ready for the inner loop; it has a `row`
//   slot_of(entry, index, num_rows)
//   values_of(slot, column)    the address of its values
//   take(run, slot, values, column)
//   holds_partials()
//
// A Writer, such as RowWriter, takes each finished run with write(row, run, old). What it needs of
// the row's old values it first loads with fetch(row, old). It has kBlocksPerSm, and kBatch<In> for
// the entries that a thread takes at once.
#pragma once

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/teams.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/run.cuh"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tile.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {

// Turns each team's open run into all of that run from its start in the tile, in a tree.
template <typename Slot, typename State>
__device__ void scan_open_runs(const Tile<Slot>& tile, const TeamThread& thread, uint32_t num_rows,
                               State* open_runs) {
  const uint32_t row = tile.row_after(thread.team);
  for (int distance = 1;; distance *= 2) {
    const bool joins =
        thread.team >= distance && row < num_rows && tile.row_after(thread.team - distance) == row;
    if (!__syncthreads_or(joins)) return;
    State earlier;
    if (joins) earlier = open_runs[thread.rank - distance * blockDim.x];
    __syncthreads();
    if (joins) open_runs[thread.rank].join(earlier);
  }
}

enum class Edge { kFirst, kLast };

template <typename Reducer, int kVector>
__device__ void write_partial(const RunsArgs& args, const TeamThread& thread, Edge edge,
                              uint32_t row, const Run<Reducer, kVector>& run) {
  using Acc = typename Reducer::Value;
  const uint32_t index = 2 * thread.row_tile + (edge == Edge::kLast);
  Vector<Acc, kVector> values;
#pragma unroll
  for (int k = 0; k < kVector; ++k) values[k] = run.values[k];
  store(static_cast<Acc*>(args.partials.values) + index * args.table.width + thread.column, values);
  if (thread.column == 0) {
    args.partials.entries[index] = {.position = index, .row = row};
    args.partials.counts[index] = run.count;
  }
}

// Walks a chunk and writes the runs that it holds whole. A run of `inherited_row` that ends here
// goes to `inherited`. Returns the run that is still open at the chunk's end.
template <int kBatch, typename Source, typename Slot, typename Writer, typename State>
__device__ State reduce_chunk(const Source& source, const Slot* slots, int chunk, int64_t column,
                              uint32_t num_rows, const Writer& writer, uint32_t inherited_row,
                              State& inherited) {
  State run = State::empty();
#pragma unroll 1
  for (const Slot* batch = slots; batch < slots + chunk && batch->row < num_rows; batch += kBatch) {
    Packed<typename Source::Element, Writer::kVector> loaded[kBatch];
    typename Writer::Old old[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const Slot slot = batch[i];
      if (slot.row < num_rows) loaded[i].load(source.values_of(slot, column));
      const bool is_written_here = slot.row != batch[i + 1].row && slot.row != inherited_row;
      if (is_written_here) writer.fetch(slot.row, old[i]);
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t row = batch[i].row;
      if (row == num_rows) break;
      source.take(run, batch[i], loaded[i].unpack(), column);

      if (row == batch[i + 1].row) continue;
      if (row == inherited_row) {
        inherited = run;
      } else {
        writer.write(row, run, old[i]);
      }
      run = State::empty();
    }
  }
  return run;
}

template <typename Source, typename Reducer, typename Writer>
__global__ void __launch_bounds__(kBlockThreads, Writer::kBlocksPerSm)
    runs_kernel(const __grid_constant__ RunsArgs args, const __grid_constant__ Source source,
                const __grid_constant__ typename Writer::Args writer_args) {
  using State = Run<Reducer, Writer::kVector>;
  constexpr int kBatch = Writer::template kBatch<typename Source::Element>;
  __shared__ State open_runs[kBlockThreads];
  __shared__ State inherited_runs[kBlockThreads];

  const TeamThread thread(args.level.teams);
  // zero_missed_rows follows the levels without waiting, so the first holds it back for the sort.
  const bool reads_partials = source.holds_partials();
  if (reads_partials) let_next_kernel_start();
  wait_for_previous_kernel();
  if (!reads_partials) let_next_kernel_start();

  const Writer writer(args, writer_args, thread.column);
  const auto tile = stage_tile(args.level, args.entries, source, args.table.num_rows, thread);
  const uint32_t num_rows = args.table.num_rows;
  const bool has_columns = thread.column < args.table.width;
  const uint32_t inherited_row = tile.row_before(thread.team);
  const uint32_t open_row = tile.row_after(thread.team);

  open_runs[thread.rank] = reduce_chunk<kBatch>(
      source, tile.chunk_of(thread.team), has_columns ? tile.chunk : 0, thread.column, num_rows,
      writer, inherited_row, inherited_runs[thread.rank]);

  // A run that crosses chunks is finished by the team in whose chunk it ends.
  const bool has_partials = args.level.partials.size > 0;
  const bool ends_inherited_run =
      has_columns && tile.chunk_of(thread.team)->row == inherited_row && open_row != inherited_row;
  const bool may_have_begun_before_tile = has_partials && inherited_row == tile.first_row();
  typename Writer::Old old;
  if (ends_inherited_run && !may_have_begun_before_tile) writer.fetch(inherited_row, old);
  scan_open_runs(tile, thread, num_rows, open_runs);
  if (ends_inherited_run) {
    State run = inherited_runs[thread.rank];
    if (thread.team > 0) run.join(open_runs[thread.rank - blockDim.x]);
    if (may_have_begun_before_tile) {
      write_partial(args, thread, Edge::kFirst, inherited_row, run);
    } else {
      writer.write(inherited_row, run, old);
    }
  }

  // The last team is left with the run that is open at the tile's end.
  if (!has_columns || thread.team < args.level.teams.teams - 1) return;
  if (has_partials) {
    write_partial(args, thread, Edge::kLast, open_row, open_runs[thread.rank]);
    const bool tile_is_one_run = open_row == tile.first_row();
    if (tile_is_one_run) write_partial(args, thread, Edge::kFirst, open_row, State::empty());
  } else if (open_row < num_rows) {
    writer.fetch(open_row, old);
    writer.write(open_row, open_runs[thread.rank], old);
  }
}

template <typename Source>
LaunchShape shape_of(const Level& level) {
  return {.blocks = level.tiles * level.teams.column_tiles,
          .threads = threads_of(level.teams),
          .shared_bytes = shared_bytes_of<typename Source::Slot>(level),
          .start = Start::kEarly};
}

// Calls body<Writer>(). A table has the values' type or their accumulator's. With kMayNarrow it may
// be any whose accumulator's they have, as partials need.
template <template <typename, int, Write> typename Writer, typename In, bool kMayNarrow,
          typename Body>
void dispatch_writer(const RunsArgs& args, int vector, const Body& body) {
  dispatch_floating(args.table.dtype, [&]<typename Out>() {
    if constexpr (std::is_same_v<In, Out> || std::is_same_v<Accumulator<In>, Out> ||
                  (kMayNarrow && std::is_same_v<In, Accumulator<Out>>)) {
      constexpr int kMaxVector = kMaxVectorBytes / sizeof(In);
      dispatch_power_of_two<1, kMaxVector>(vector, [&]<int kVector>() {
        if (args.update.write == Write::kAdd) {
          body.template operator()<Writer<Out, kVector, Write::kAdd>>();
        } else {
          body.template operator()<Writer<Out, kVector, Write::kOverwrite>>();
        }
      });
    } else {
      throw std::logic_error("gpuops: no kernel reduces this dtype into that one");
    }
  });
}

template <template <typename> typename Reducer, template <typename, int, Write> typename Writer,
          bool kMayNarrow = false, typename Source>
void launch_runs(const RunsArgs& args, const Source& source, cudaStream_t stream) {
  using In = typename Source::Element;
  using R = Reducer<Accumulator<In>>;
  const LaunchShape shape = shape_of<Source>(args.level);
  dispatch_writer<Writer, In, kMayNarrow>(args, args.level.teams.vector, [&]<typename Chosen>() {
    launch(runs_kernel<Source, R, Chosen>, shape, stream, args, source, {});
  });
}

}  // namespace gpuops::segments
