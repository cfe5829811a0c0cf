#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/integer_math.h"

namespace gpuops {

// How a block is laid over rows: `teams` teams of `lanes` threads. A team takes one row at a time
// and a lane `vector` adjacent columns of it. Wider rows are cut into tiles, each with its blocks.
struct Teams {
  int vector;
  int lanes;
  int teams;
  int64_t column_tiles;
};

// Cuts a row into equal tiles of at most `max_lanes` vectors, and fills the block with teams.
inline Teams teams_over(int64_t width, int vector, int max_lanes, int threads, int max_teams) {
  const int64_t vectors = width / vector;
  const int64_t tiles = ceil_div(vectors, max_lanes);
  // An even count keeps tiles of 16-byte vectors on 32-byte sectors.
  const int lanes =
      at_most(tiles == 1 ? vectors : round_up(ceil_div(vectors, tiles), 2), max_lanes);
  return {.vector = vector,
          .lanes = lanes,
          .teams = std::min(threads / lanes, max_teams),
          .column_tiles = ceil_div(vectors, lanes)};
}

}  // namespace gpuops
