// Every tuned constant of the bags' kernels, with its reason. Measured on Hopper.
#pragma once

#include "kernels/segments/tuning.h"

namespace gpuops::bags {

using segments::kBlockThreads;
using segments::kLoadsInFlight;
using segments::kMaxLanes;

// A block lasts as long as its slowest team, so it has few.
inline constexpr int kPoolThreads = 128;
// A team takes several short bags, to have rows of all of them in flight, unless teams run short.
inline constexpr int kIdsPerPoolTeam = 40;
inline constexpr int kMaxBagsPerTeam = 32;
inline constexpr int kMinPoolTeamsPerSm = 64;
// Each further kLoadsInFlight bags a team need this many times as many, or the last wave shows.
inline constexpr int kSpareTeamsPerBatch = 48;
// With wide vectors, more teams beat longer batches. With more blocks, spills reach the loop.
GPUOPS_HOST_DEVICE constexpr int pool_batch(int pool_bytes) { return pool_bytes < 20 ? 8 : 4; }
GPUOPS_HOST_DEVICE constexpr int pool_blocks_per_sm(int pool_bytes, bool is_max) {
  if (pool_bytes > 40) return 4;
  if (pool_batch(pool_bytes) == 8 || is_max) return 6;
  return pool_bytes == 20 ? 9 : 8;  // Four float32 sums and a count leave room for one more.
}
// The widest sums that still get the longer batch.
inline constexpr int kNarrowSumBytes = 8;
// Taking the features in order of their work costs a launch. It pays where a feature may have many
// times the mean, and there are few enough for one of them to matter.
inline constexpr int kMinOrderedBagLength = 2;
inline constexpr int kMaxOrderedFeatures = 128;
// Most calls have no long bag, and then every one of these blocks ends at once.
inline constexpr int kWindowBlocksPerSm = 6;
// With up to this many lanes, searching every window for a chunk costs less than waiting to hear of
// a long bag.
inline constexpr int kMaxSearchingLanes = 32'768;
// One sector of a float32 row a step.
inline constexpr int kFeatureDotLanes = 8;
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
