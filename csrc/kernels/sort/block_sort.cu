#include "kernels/sort/block_sort.cuh"

#include <algorithm>

#include "kernels/sort/stages.cuh"

namespace gpuops::sort {
namespace {

bool is_packed(const View& view, const Plan& plan) {
  const auto steps_by = [](const StridedLayout& layout, int64_t count, int64_t stride) {
    return count == 1 || (layout.rank == 1 && layout.dims[0].stride == stride);
  };
  return view.data == nullptr || (steps_by(view.positions, plan.length, 1) &&
                                  steps_by(view.slices, plan.slices, plan.length));
}

}  // namespace

// Of the kernels that run in clusters, this one has the largest blocks.
int largest_sort_cluster(cudaStream_t stream) {
  const auto kernel = block_sort_kernel<TaggedItem<uint32_t>, kMergeRun, true>;
  return largest_cluster(reinterpret_cast<const void*>(kernel),
                         {kMaxCluster, max_block_threads(4), kMaxDynamicSharedBytes}, stream);
}

void sort_tiles(const Plan& plan, const Outputs& outputs, cudaStream_t stream) {
  const BlockPlan& block = plan.block;
  BlockArgs args{.plan = block,
                 .slices = plan.slices,
                 .length = plan.length,
                 .by_tile = SmallDivisor(block.tile),
                 .by_slices = SmallDivisor(block.slices),
                 .by_team = SmallDivisor(block.team_threads),
                 .views = {plan.views[kSourceKeys], outputs.keys, outputs.indices,
                           outputs.source_values, outputs.values}};
  args.is_packed =
      (block.tiles == 1 || block.slices == 1) &&
      std::ranges::all_of(args.views, [&](const View& view) { return is_packed(view, plan); });

  const int key_bytes = size_of(plan.dtype);
  if (key_bytes <= 2) return run_block_sort<ShortItem>(plan, args, stream);
  if (key_bytes == 4) {
    return plan.has_positions ? run_block_sort<TaggedItem<uint32_t>>(plan, args, stream)
                              : run_block_sort<BareItem<uint32_t>>(plan, args, stream);
  }
  return plan.has_positions ? run_block_sort<TaggedItem<uint64_t>>(plan, args, stream)
                            : run_block_sort<BareItem<uint64_t>>(plan, args, stream);
}

}  // namespace gpuops::sort
