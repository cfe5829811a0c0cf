// A sorting network in registers: Batcher's merge exchange, which takes any number of items.
#pragma once

#include <utility>

namespace gpuops::sort {

template <int kSize>
struct Network {
  int size = 0;
  int low[kSize * kSize] = {};
  int high[kSize * kSize] = {};

  constexpr Network() {
    int top = 1;
    while (2 * top < kSize) top *= 2;
    for (int bit = top; bit > 0; bit /= 2) {
      add_level(bit, 0, bit);
      for (int span = top; span > bit; span /= 2) add_level(bit, bit, span - bit);
    }
  }

  constexpr void add_level(int bit, int wanted, int distance) {
    for (int i = 0; i + distance < kSize; ++i) {
      if ((i & bit) != wanted) continue;
      low[size] = i;
      high[size++] = i + distance;
    }
  }
};

template <int kSize>
inline constexpr Network<kSize> kNetwork;

template <int kLow, int kHigh, typename Item, int kSize>
__device__ __forceinline__ void order_pair(Item (&items)[kSize]) {
  const Item a = items[kLow];
  const Item b = items[kHigh];
  const bool swaps = b < a;
  items[kLow] = swaps ? b : a;
  items[kHigh] = swaps ? a : b;
}

// Not stable by itself, so equal keys must differ in their tags if their order can show.
template <typename Item, int kSize>
__device__ __forceinline__ void sort_in_registers(Item (&items)[kSize]) {
  [&]<int... kStep>(std::integer_sequence<int, kStep...>) {
    (order_pair<kNetwork<kSize>.low[kStep], kNetwork<kSize>.high[kStep]>(items), ...);
  }(std::make_integer_sequence<int, kNetwork<kSize>.size>());
}

}  // namespace gpuops::sort
