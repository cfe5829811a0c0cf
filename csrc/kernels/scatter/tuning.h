// Every tuned constant of the scatters' kernels, with its reason. Measured on Hopper.
#pragma once

#include "kernels/common/alignment.h"
#include "kernels/segments/tuning.h"

namespace gpuops::scatter {

using segments::kBlockThreads;

// The vectors that have kernels, since each costs seconds of every build. A lane's single element
// of four bytes or more still fills the bus, and one of two bytes does not.
constexpr int usable_vector(Dtype dtype, int limit) {
  if (!is_floating(dtype) || dtype == Dtype::kFloat64) return 1;
  if (limit >= vector_capacity(dtype)) return vector_capacity(dtype);
  return size_of(dtype) == 2 && limit >= 2 ? 2 : 1;
}

// The most for which the kernel does not spill.
constexpr int rows_in_flight(int vector_bytes, int element_bytes) {
  if (element_bytes == 8) return 4;
  return vector_bytes == kMaxVectorBytes ? 6 : segments::kLoadsInFlight;
}

// A row that is gathered fewer times than this gains nothing from being kept in the L2.
inline constexpr int kMinRereads = 3;

// One cache line a step. More lanes would spend longer on their shuffles.
inline constexpr int kMaxDotLanes = 8;
// The edges whose rows a team has in flight.
inline constexpr int kDotsPerTeam = 4;

// Below this, the launch for the zeros costs more than it saves.
inline constexpr int64_t kMinBytesZeroedFirst = 4 << 20;

}  // namespace gpuops::scatter
