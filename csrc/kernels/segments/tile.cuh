// Brings a block's part of a sorted list into shared memory, cut into one chunk for each team.
#pragma once

#include "kernels/common/teams.cuh"
#include "kernels/segments/stages.cuh"

namespace gpuops::segments {

// Each chunk's slots are followed by a copy of the next one in the tile, or of their last at its
// end. That shows whether a chunk's last run goes on, and puts the teams on different banks.
template <typename Slot>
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

template <typename Slot>
size_t shared_bytes_of(const Level& level) {
  return sizeof(Slot) * level.teams.teams * (level.chunk + 1);
}

// A slot with a row of num_rows has nothing to add.
template <typename Source, typename Slot = typename Source::Slot>
__device__ Tile<Slot> stage_tile(const Level& level, const Entry* entries, const Source& source,
                                 uint32_t num_rows, const TeamThread& thread) {
  constexpr int kBatch = 4;
  extern __shared__ uint4 shared_words[];
  const Tile<Slot> tile{reinterpret_cast<Slot*>(shared_words), level.chunk};
  const int capacity = level.chunk * level.teams.teams;
  const int64_t begin = int64_t{thread.row_tile} * level.tile;
  const int size = min(int64_t{level.tile}, level.size - begin);
#pragma unroll 1
  for (int first = thread.rank; first < capacity; first += kBatch * thread.block_size) {
    Entry loaded[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int at = first + i * thread.block_size;
      loaded[i] = at < size ? entries[begin + at] : Entry{0, num_rows};
    }
    Slot slots[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int at = first + i * thread.block_size;
      slots[i] = source.slot_of(loaded[i], min(at, size - 1) + begin, num_rows);
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const unsigned at = first + i * thread.block_size;
      if (at >= capacity) break;
      const Slot slot = slots[i];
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

}  // namespace gpuops::segments
