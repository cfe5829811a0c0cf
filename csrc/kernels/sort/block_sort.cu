#include "kernels/sort/block_sort.cuh"

#include <algorithm>

#include "kernels/sort/stages.cuh"

namespace gpuops::sort {
namespace {

template <typename Item, int kRun, bool kInCluster>
__global__ void __launch_bounds__(max_block_threads(kKeyBytes<Item>),
                                  blocks_per_sm(kKeyBytes<Item>))
    block_sort_kernel(const __grid_constant__ BlockArgs args,
                      const __grid_constant__ KeyOrder<typename Item::Word> order) {
  extern __shared__ int64_t shared_offsets[];
  BlockSorter<Item, kRun, kInCluster> sorter(args, order, shared_offsets);
  wait_for_previous_kernel();
  sorter.sort();
}

template <typename Item, int kChoice = 0>
void run_block_sort(const Plan& plan, const BlockArgs& args, cudaStream_t stream) {
  constexpr int kRun = kRunLengths[kChoice];
  if constexpr (kRun < longest_run(kKeyBytes<Item>)) {
    if (plan.block.run > kRun) return run_block_sort<Item, kChoice + 1>(plan, args, stream);
  }
  auto kernel = block_sort_kernel<Item, kRun, false>;
  if constexpr (kRun == longest_run(kKeyBytes<Item>) && takes_clusters(kKeyBytes<Item>)) {
    static_assert(kRun == kMergeRun);
    if (plan.block.cluster > 1) kernel = block_sort_kernel<Item, kRun, true>;
  }
  launch(kernel,
         {.blocks = plan.block.blocks,
          .threads = dim3(plan.block.threads),
          .shared_bytes = static_cast<size_t>(plan.block.shared_bytes),
          .start = Start::kEarly,
          .max_shared_bytes = plan.block.max_shared_bytes,
          .cluster = plan.block.cluster},
         stream, args, {plan.dtype, plan.descending});
}

bool is_packed(const View& view, const Plan& plan) {
  return view.data == nullptr || ((plan.length == 1 || view.positions.steps_by(1)) &&
                                  (plan.slices == 1 || view.slices.steps_by(plan.length)));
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
