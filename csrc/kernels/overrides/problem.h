// Turns several indices into one id for each position. The CPU code shares it.
#pragma once

#include "kernels/common/rows.h"

namespace gpuops::overrides {

struct FlatIds {
  static constexpr int kMaxIndices = 8;
  static constexpr int64_t kOutOfRange = -1;

  struct Index {
    IndexView values;
    int64_t size;  // of the dim that it selects from
    int64_t step;  // of the id, along that dim
  };

  StridedLayout unindexed;  // what a position adds by its own coordinates
  Index indices[kMaxIndices];
  int index_count = 0;
  bool wraps = false;  // a negative index counts from the end
  uint32_t count = 0;

  // Each index is checked alone, or a bad one could land in a neighbouring row.
  GPUOPS_HOST_DEVICE int64_t operator[](uint32_t position) const {
    int64_t id = unindexed.offset_of(position);
    for (int i = 0; i < index_count; ++i) {
      const Index& index = indices[i];
      int64_t value = index.values[position];
      if (wraps && value < 0) value += index.size;
      if (value < 0 || value >= index.size) return kOutOfRange;
      id += value * index.step;
    }
    return id;
  }
};

}  // namespace gpuops::overrides
