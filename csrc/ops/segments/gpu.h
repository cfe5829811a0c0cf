#pragma once

#include "kernels/segments/launch.h"
#include "ops/common/gpu.h"

namespace gpuops::segments {

inline ScratchSizes scratch_sizes(const Gpu& gpu) {
  return gpu.ask(
      [](auto /*stream*/) { return ScratchSizes{cub_sort_scratch_bytes, row_count_scratch_bytes}; },
      ScratchSizes{});
}

inline void look_up(const Gpu& gpu, const TableView& table, const Ids& ids, void* out) {
  const LookupPlan plan = plan_lookup(table, ids.count, gpu.limits());
  gpu.run(plan,
          [&](void* /*workspace*/, auto stream) { launch_lookup(plan, table, ids, out, stream); });
}

}  // namespace gpuops::segments
