#include "kernels/common/workspace_layout.h"
#include "kernels/sort/stages.cuh"

namespace gpuops::sort {

void launch_sort(const Plan& plan, void* workspace, cudaStream_t stream) {
  const auto& views = plan.views;
  const Outputs results{views[kKeys], views[kIndices], views[kSourceValues], views[kValues]};
  if (plan.strategy == Strategy::kRadix) return radix_sort(plan, results, workspace, stream);

  const auto packed = [&](void* data, int element_bytes) {
    return View{data, element_bytes, StridedLayout::linear(plan.length), StridedLayout::linear(1)};
  };
  const auto spare = [&](int64_t offset, int element_bytes) {
    return packed(buffer_at<char>(workspace, offset), element_bytes);
  };
  // A new result has no gaps, so until the end it holds rows even if it is to hold columns.
  const View unfinished =
      plan.is_in_place ? results.keys : packed(results.keys.data, size_of(plan.dtype));
  // The keys go to and fro between the result and the workspace, so as to end in the result.
  const auto outputs_of = [&](int stage) {
    if (stage == plan.merges) return results;
    const bool is_in_result = (plan.merges - stage) % 2 == 0;
    return Outputs{
        .keys = is_in_result ? unfinished : spare(plan.keys_offsets[0], size_of(plan.dtype)),
        .indices = plan.has_positions ? spare(plan.positions_offsets[stage % 2], sizeof(uint32_t))
                                      : View{}};
  };
  sort_tiles(plan, outputs_of(0), stream);
  for (int merge = 0; merge < plan.merges; ++merge) {
    const Outputs runs = outputs_of(merge);
    merge_pairs(plan, int64_t{plan.block.tile} << merge, runs.keys,
                static_cast<const uint32_t*>(runs.indices.data), outputs_of(merge + 1), stream);
  }
}

}  // namespace gpuops::sort
