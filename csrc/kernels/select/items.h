// What is selected: an item is a rank with a position below it, as one unsigned number. So no two
// are equal, the least is the best, and a tie goes to the lowest position.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/common/host_device.h"

namespace gpuops::select {

// Keys are read as plain bits, of which KeyOrder makes a rank.
template <typename Key>
using RankOf = std::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;

template <typename Rank>
using ItemOf = std::conditional_t<sizeof(Rank) == 8, __uint128_t, uint64_t>;

template <typename T>
inline constexpr T kWorst = ~T{0};

template <typename Rank>
GPUOPS_HOST_DEVICE ItemOf<Rank> item_of(Rank rank, uint32_t position) {
  return ItemOf<Rank>{rank} << 32 | position;
}

template <typename Rank>
GPUOPS_HOST_DEVICE Rank rank_in(ItemOf<Rank> item) {
  return static_cast<Rank>(item >> 32);
}

}  // namespace gpuops::select
