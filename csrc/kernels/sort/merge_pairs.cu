// One level of a long slice's merge sort. A block owns a piece of a merged pair. It searches for
// the parts of both runs that make up the piece, so the pieces are equal whatever the keys.

#include "kernels/common/launch.cuh"
#include "kernels/sort/items.cuh"
#include "kernels/sort/key_order.cuh"
#include "kernels/sort/merge.cuh"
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

struct Pair {
  uint32_t begin;
  uint32_t middle;
  uint32_t end;
};

// Where the first run stands once the merge has reached `place`. The whole warp probes at once,
// since each step of the search waits for memory.
template <typename RankAt>
__device__ uint32_t split_at(const Pair& pair, uint32_t place, const RankAt& rank_at) {
  const uint32_t diagonal = pair.middle + place;
  uint32_t low = diagonal - min(pair.end, diagonal - pair.begin);
  uint32_t high = min(place, pair.middle);
  while (low < high) {
    const uint32_t step = (high - low + kWarpSize - 1) / kWarpSize;
    const uint32_t probe = low + threadIdx.x % kWarpSize * step;
    const bool is_taken = probe < high && !(rank_at(diagonal - 1 - probe) < rank_at(probe));
    const uint32_t taken = __popc(__ballot_sync(~0U, is_taken));
    high = min(high, low + taken * step);
    if (taken > 0) low += (taken - 1) * step + 1;
  }
  return low;
}

// Items hold their keys' bits.
template <typename Item>
__global__ void __launch_bounds__(kMergeThreads, merge_blocks_per_sm(sizeof(typename Item::Word)))
    merge_pairs_kernel(const __grid_constant__ MergeArgs args,
                       const KeyOrder<typename Item::Word> order) {
  using Word = typename Item::Word;
  __shared__ Item items[kMergePiece + kMergeRun + 1];
  __shared__ uint32_t splits[2];
  const uint32_t pieces = gridDim.x / args.slices;
  const uint32_t slice = args.slices_are_closer ? blockIdx.x % args.slices : blockIdx.x / pieces;
  const uint32_t piece = args.slices_are_closer ? blockIdx.x / args.slices : blockIdx.x % pieces;
  const uint32_t first = piece * kMergePiece;
  const int size = min(args.length - first, kMergePiece);
  const uint32_t begin = first / args.run / 2 * 2 * args.run;
  const uint32_t middle = begin + min(args.run, args.length - begin);
  const Pair pair{begin, middle, middle + min(args.run, args.length - middle)};
  const int64_t slice_offset = args.keys.slices.offset_of(slice);
  wait_for_previous_kernel();

  Item run[kMergeRun];
  int from_first;
  dispatch_size<sizeof(Word) == 8 ? 8 : 1, sizeof(Word)>(
      args.keys.element_bytes, [&]<typename T>() {
        const auto bits_at = [&](uint32_t position) -> Word {
          return elements_of<T>(args.keys)[offset_of(args.keys, slice_offset, position)];
        };
        if (const int warp = threadIdx.x / kWarpSize; warp < 2) {
          const uint32_t split = split_at(pair, first + warp * size,
                                          [&](uint32_t at) { return order.rank_of(bits_at(at)); });
          if (threadIdx.x % kWarpSize == 0) splits[warp] = split;
        }
        __syncthreads();
        from_first = splits[1] - splits[0];
#pragma unroll
        for (int i = 0; i < kMergeRun; ++i) {
          const int place = min(i * kMergeThreads + static_cast<int>(threadIdx.x), size - 1);
          const uint32_t at =
              place + (place < from_first ? splits[0] : pair.middle + first - splits[1]);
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
