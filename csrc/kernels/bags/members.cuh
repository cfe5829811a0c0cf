// The ids of bags, one by one, which both gradients start from.
#pragma once

#include "kernels/bags/launch.h"

namespace gpuops::bags {

struct Members {
  int64_t* rows;    // num_rows for an id that adds nothing
  uint32_t* bags;   // the bag of each id that does
  uint32_t* sizes;  // kMean only: for each bag, how many of its ids do
};

Members members_in(void* workspace, const MembersLayout& layout);

// Checks the offsets and the ids. Returns the members' rows as ids to sort.
Ids list_members(const Ids& ids, const Bags& bags, const Members& members, cudaStream_t stream);

void check_max_positions(const Bags& bags, uint32_t ids, int64_t width, cudaStream_t stream);

}  // namespace gpuops::bags
