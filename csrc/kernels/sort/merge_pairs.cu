// One level of a long slice's merge sort, through global memory. A block owns a piece of a pair.

#include "kernels/common/key_order.h"
#include "kernels/common/launch.cuh"
#include "kernels/sort/items.cuh"
#include "kernels/sort/merge.cuh"
#include "kernels/sort/piece.cuh"
#include "kernels/sort/stages.cuh"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {
namespace {

struct MergeArgs {
  uint32_t slices;
  uint32_t length;
  uint32_t run;
  bool slices_are_closer;
  View keys;
  const uint32_t* positions;
  Outputs outputs;
};

// Items hold their keys' bits.
template <typename Item>
__global__ void __launch_bounds__(kMergeThreads, merge_blocks_per_sm(sizeof(typename Item::Word)))
    merge_pairs_kernel(const __grid_constant__ MergeArgs args,
                       const KeyOrder<typename Item::Word> order) {
  using Word = typename Item::Word;
  __shared__ Item items[(kMergeThreads + 1) * kMergeRun + 1];
  const uint32_t pieces = gridDim.x / args.slices;
  const uint32_t slice = args.slices_are_closer ? blockIdx.x % args.slices : blockIdx.x / pieces;
  const uint32_t number = args.slices_are_closer ? blockIdx.x / args.slices : blockIdx.x % pieces;
  const uint32_t first = number * kMergePiece;
  const int size = min(args.length - first, kMergePiece);
  const Pair pair(first, args.run, args.length);
  const int64_t slice_offset = args.keys.slices.offset_of(slice);
  wait_for_previous_kernel();

  Item run[kMergeRun];
  int from_first;
  dispatch_size<sizeof(Word) == 8 ? 8 : 1, sizeof(Word)>(
      args.keys.element_bytes, [&]<typename T>() {
        const auto bits_at = [&](uint32_t position) -> Word {
          return elements_of<T>(args.keys)[offset_of(args.keys, slice_offset, position)];
        };
        const Piece piece(pair, first, size,
                          [&](uint32_t at) { return order.rank_of(bits_at(at)); });
        from_first = piece.from_first();
#pragma unroll
        for (int i = 0; i < kMergeRun; ++i) {
          const int place = min(i * kMergeThreads + static_cast<int>(threadIdx.x), size - 1);
          const uint32_t at = piece.source_of(place);
          run[i] = Item::of(bits_at(at),
                            kIsBare<Item> ? 0 : args.positions[int64_t{slice} * args.length + at]);
        }
      });
#pragma unroll
  for (int i = 0; i < kMergeRun; ++i) items[i * kMergeThreads + threadIdx.x] = run[i];
  __syncthreads();

  merge_runs(
      items, 0, from_first, size, threadIdx.x * kMergeRun,
      [&](const Item& item) { return order.rank_of(item.key()); }, run);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kMergeRun; ++i) items[threadIdx.x * kMergeRun + i] = run[i];
  __syncthreads();

  SliceWriter(args.outputs, slice).write<sizeof(Word)>([&](const auto& visit) {
#pragma unroll 4
    for (int place = threadIdx.x; place < size; place += kMergeThreads) {
      visit(first + place, items[place].key(), items[place].tag());
    }
  });
}

template <typename Word>
void run(const Plan& plan, const MergeArgs& args, cudaStream_t stream) {
  launch(plan.has_positions ? merge_pairs_kernel<TaggedItem<Word>>
                            : merge_pairs_kernel<BareItem<Word>>,
         {.blocks = plan.slices * ceil_div(plan.length, kMergePiece),
          .threads = kMergeThreads,
          .start = Start::kEarly},
         stream, args, {plan.dtype, plan.descending});
}

}  // namespace

void merge_pairs(const Plan& plan, int64_t run_length, const View& keys, const uint32_t* positions,
                 const Outputs& outputs, cudaStream_t stream) {
  const MergeArgs args{.slices = static_cast<uint32_t>(plan.slices),
                       .length = static_cast<uint32_t>(plan.length),
                       .run = static_cast<uint32_t>(run_length),
                       .slices_are_closer = is_column_wise(plan.views[kKeys]),
                       .keys = keys,
                       .positions = positions,
                       .outputs = outputs};
  (size_of(plan.dtype) == 8 ? run<uint64_t> : run<uint32_t>)(plan, args, stream);
}

}  // namespace gpuops::sort
