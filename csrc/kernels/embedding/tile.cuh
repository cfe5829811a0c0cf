// Brings a block's part of a sorted list into shared memory, cut into one chunk for each team.
#pragma once

#include "kernels/embedding/stages.cuh"
#include "kernels/embedding/teams.cuh"

namespace gpuops::embedding {

// An entry, ready for the inner loop. A row of num_rows marks one with nothing to add.
struct alignas(16) Slot {
  const char* values;
  uint32_t row;
  uint32_t count;
};

// Each chunk's slots are followed by a copy of the next one in the tile, or of their last at its
// end. That shows whether a chunk's last run goes on, and puts the teams on different banks.
struct Tile {
  Slot* slots;
  int chunk;

  __device__ const Slot* chunk_of(int team) const { return slots + team * (chunk + 1); }
  __device__ uint32_t first_row() const { return slots[0].row; }
  // The rows whose runs a team may share with its neighbours.
  __device__ uint32_t row_before(int team) const {
    return team > 0 ? chunk_of(team - 1)[chunk - 1].row : first_row();
  }
  __device__ uint32_t row_after(int team) const { return chunk_of(team)[chunk].row; }
};

inline size_t shared_bytes_of(const SumLevel& level) {
  return sizeof(Slot) * level.teams.teams * (level.chunk + 1);
}

template <typename In>
__device__ Tile stage_tile(const SumLevel& level, const SortedList& list, uint32_t num_rows,
                           const TeamThread& thread) {
  constexpr int kBatch = 4;
  extern __shared__ Slot slots[];
  const Tile tile{slots, level.chunk};
  const int capacity = level.chunk * level.teams.teams;
  const int64_t begin = int64_t{thread.row_tile} * level.tile;
  const int size = min(int64_t{level.tile}, level.size - begin);
#pragma unroll 1
  for (int first = thread.rank; first < capacity; first += kBatch * thread.block_size) {
    Entry loaded[kBatch];
    uint32_t loaded_counts[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int at = first + i * thread.block_size;
      loaded[i] = at < size ? list.entries[begin + at] : Entry{0, num_rows};
      loaded_counts[i] = at < size && list.counts ? list.counts[begin + at] : 1;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const unsigned at = first + i * thread.block_size;
      if (at >= capacity) break;
      const In* row =
          static_cast<const In*>(list.values.data) + list.values.rows.offset_of(loaded[i].position);
      const Slot slot{reinterpret_cast<const char*>(row), loaded[i].row, loaded_counts[i]};
      const unsigned team = at / tile.chunk;
      Slot* place = tile.slots + at + team;
      place[0] = slot;
      if (team > 0 && at == team * tile.chunk) place[-1] = slot;
      if (at == capacity - 1) place[1] = slot;
    }
  }
  __syncthreads();
  return tile;
}

}  // namespace gpuops::embedding
