#include "kernels/sort/block_sort.cuh"

#include "kernels/common/launch.cuh"
#include "kernels/sort/stages.cuh"

namespace gpuops::sort {
namespace {

template <typename Bits>
__global__ void __launch_bounds__(max_block_threads(sizeof(Bits)), blocks_per_sm(sizeof(Bits)))
    block_sort_kernel(const __grid_constant__ BlockArgs args,
                      const __grid_constant__ KeyOrder<typename BlockSorter<Bits>::Word> order) {
  extern __shared__ uint4 shared_words[];
  BlockSorter<Bits> sorter(args, order, reinterpret_cast<char*>(shared_words));
  wait_for_previous_kernel();
  sorter.sort();
}

template <typename Bits>
void run_block_sort(const Plan& plan, const BlockArgs& args, cudaStream_t stream) {
  launch(block_sort_kernel<Bits>,
         {.blocks = plan.block.blocks,
          .threads = dim3(plan.block.threads),
          .shared_bytes = static_cast<size_t>(plan.block.shared_bytes),
          .start = Start::kEarly,
          .max_shared_bytes = plan.block.max_shared_bytes},
         stream, args, {plan.dtype, plan.descending});
}

}  // namespace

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
  args.walk = choose_walk(plan, args.views);
  for (int place = 0; place < kRun; place += block.pitch) args.slice_starts |= 1U << place;

  const int key_bytes = size_of(plan.dtype);
  if (key_bytes <= 2) return run_block_sort<uint16_t>(plan, args, stream);
  (key_bytes == 4 ? run_block_sort<uint32_t> : run_block_sort<uint64_t>)(plan, args, stream);
}

}  // namespace gpuops::sort
