// Reads and checks the offsets of bags on the CPU.
#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <vector>

#include "kernels/bags/problem.h"
#include "kernels/common/integer_math.h"
#include "ops/common/checks.h"
#include "ops/common/cpu_rows.h"

namespace gpuops::bags {

// The position at which each bag begins, and then the one at which the last ends.
using BagBounds = std::vector<uint32_t>;

inline BagBounds checked_bounds(const char* op, const Bags& bags, uint32_t ids) {
  BagBounds bounds(bags.count + 1);
  if (bags.offsets.data == nullptr) {
    for (uint32_t bag = 0; bag <= bags.count; ++bag) bounds[bag] = bag * bags.length;
    return bounds;
  }
  for (uint32_t i = 0; i <= bags.count; ++i) {
    const int64_t offset = i < bags.count || bags.has_last_offset ? bags.offsets[i] : ids;
    check_offset(op, "offsets", i, offset, i > 0 ? bounds[i - 1] : 0, "indices", ids);
    GPUOPS_CHECK(op, i > 0 || offset == 0, "offsets must start at 0, but starts at ", offset);
    bounds[i] = static_cast<uint32_t>(offset);
  }
  return bounds;
}

// Calls `visit(first, end)` on ranges of bags that are about equal in work, not in number.
template <typename Visit>
void parallel_over_bags(const BagBounds& bounds, int64_t width, const Visit& visit) {
  const auto work_before = [&](const uint32_t& bound) { return bound + (&bound - bounds.data()); };
  const auto bag_at = [&](int64_t work) {
    return std::ranges::lower_bound(bounds, work, {}, work_before) - bounds.begin();
  };
  const int64_t grain = ceil_div(kElementsPerThread, std::max<int64_t>(width, 1));
  at::parallel_for(0, work_before(bounds.back()), grain,
                   [&](int64_t begin, int64_t end) { visit(bag_at(begin), bag_at(end)); });
}

inline void check_max_positions(const char* op, const Bags& bags, const BagBounds& bounds,
                                int64_t width) {
  parallel_over_bags(bounds, width, [&](int64_t first, int64_t end) {
    for (int64_t at = first * width, bag = first; bag < end; ++bag) {
      for (int64_t column = 0; column < width; ++column, ++at) {
        const int64_t position = bags.max_positions[at];
        TORCH_CHECK_INDEX(position == -1 || (bounds[bag] <= position && position < bounds[bag + 1]),
                          "gpuops::", op, ": max_positions has ", position, " at [", bag, ", ",
                          column, "], but must be -1 or a position of that bag, in [", bounds[bag],
                          ", ", bounds[bag + 1], ")");
      }
    }
  });
}

struct BagMembers {
  std::vector<uint32_t> bags;   // of each position
  std::vector<uint32_t> sizes;  // of each bag, without its padding
};

inline BagMembers list_members(const BagBounds& bounds, const Ids& ids) {
  BagMembers members{std::vector<uint32_t>(bounds.back()),
                     std::vector<uint32_t>(bounds.size() - 1)};
  parallel_over_bags(bounds, 1, [&](int64_t first, int64_t end) {
    for (int64_t bag = first; bag < end; ++bag) {
      for (uint32_t position = bounds[bag]; position < bounds[bag + 1]; ++position) {
        members.bags[position] = static_cast<uint32_t>(bag);
        if (ids.values[position] != ids.padding_idx) ++members.sizes[bag];
      }
    }
  });
  return members;
}

// One, where the call has no per-sample weights.
template <typename T, typename Acc>
Acc weight_at(const Bags& bags, uint32_t position) {
  if (bags.weights == nullptr) return 1;
  const int64_t offset = bags.weights_layout.offset_of(position);
  if (bags.has_float32_weights) return static_cast<const float*>(bags.weights)[offset];
  return static_cast<Acc>(static_cast<const T*>(bags.weights)[offset]);
}

}  // namespace gpuops::bags
