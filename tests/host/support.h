// What the tests of several plans share.
#pragma once

#include <gtest/gtest.h>

#include <bit>

#include "kernels/common/device_limits.h"
#include "kernels/common/teams.h"

namespace gpuops {

inline constexpr DeviceLimits kH100{.sm_count = 132, .shared_bytes_per_block = 227 << 10};

inline bool is_power_of_two(int64_t value) {
  return std::has_single_bit(static_cast<uint64_t>(value));
}

inline void expect_teams_cover(const Teams& teams, int64_t width, int threads) {
  EXPECT_EQ(width % teams.vector, 0);
  EXPECT_GE(teams.teams, 1);
  EXPECT_LE(teams.lanes * teams.teams, threads);
  EXPECT_EQ(teams.column_tiles, ceil_div(width, int64_t{teams.lanes} * teams.vector));
}

}  // namespace gpuops
