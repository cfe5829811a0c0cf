#pragma once

#include "kernels/common/teams.h"

namespace gpuops {

inline dim3 threads_of(const Teams& teams) { return dim3(teams.lanes, teams.teams); }

// Where a thread stands in a grid of Teams. Neighbouring blocks share rows, so that the parts of a
// row are fetched at about the same time.
struct TeamThread {
  __device__ explicit TeamThread(const Teams& teams)
      : team(threadIdx.y),
        rank(threadIdx.y * blockDim.x + threadIdx.x),
        block_size(blockDim.x * blockDim.y),
        row_tile(blockIdx.x / static_cast<uint32_t>(teams.column_tiles)),
        tile_column(int64_t{blockIdx.x % static_cast<uint32_t>(teams.column_tiles)} * blockDim.x *
                    teams.vector),
        column(tile_column + threadIdx.x * teams.vector) {}

  int team;
  int rank;  // within the block
  int block_size;
  uint32_t row_tile;
  int64_t tile_column;
  int64_t column;  // may be past the row's end, in the last column tile
};

}  // namespace gpuops
