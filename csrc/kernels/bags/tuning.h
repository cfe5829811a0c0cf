// Every tuned constant of the bags' kernels, with its reason. Measured on Hopper.
#pragma once

#include "kernels/segments/tuning.h"

namespace gpuops::bags {

using segments::kBlockThreads;
using segments::kLoadsInFlight;
using segments::kMaxLanes;

// A block lasts as long as its longest bag, so it has few.
inline constexpr int kPoolThreads = 64;
// Each has half a kilobyte of shared memory for its ids.
inline constexpr int kMaxPoolTeams = 32;
// The most for which the kernel does not spill.
GPUOPS_HOST_DEVICE constexpr int pool_blocks_per_sm(int pool_bytes) {
  if (pool_bytes <= 24) return 12;
  return pool_bytes <= 40 ? 10 : 8;
}
// A bag of twice this many ids is cut into chunks. That decides its bits, so no plan may vary it.
inline constexpr int kBagChunk = 64;
// Likewise fixed: the partials that one merge takes. Three merges then cover 2^28 ids.
inline constexpr int kBagFanIn = 128;
// Ids that a thread lists, or whose dot products a team has in flight.
inline constexpr int kMembersPerThread = 4;

// What a thread holds of a bag: its columns, in max mode their positions, and one more word.
constexpr int pool_bytes(int vector, int sum_bytes, bool is_max) {
  return static_cast<int>(round_up(vector * (sum_bytes + (is_max ? 4 : 0)) + 4, sum_bytes));
}

}  // namespace gpuops::bags
