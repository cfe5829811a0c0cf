#pragma once

#include <algorithm>

namespace gpuops {

// For a tensor's dims, which are too few to be worth the buffer that std::stable_sort allocates.
void stable_sort_few(auto& items, const auto& key_of) {
  for (auto next = items.begin(); next != items.end(); ++next) {
    std::rotate(std::ranges::upper_bound(items.begin(), next, key_of(*next), {}, key_of), next,
                next + 1);
  }
}

}  // namespace gpuops
