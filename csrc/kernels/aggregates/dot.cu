#include "kernels/aggregates/batch.cuh"
#include "kernels/aggregates/launch.h"
#include "kernels/aggregates/pair_tile.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/reducers.cuh"
#include "kernels/common/tree.cuh"

namespace gpuops::aggregates {
namespace {

constexpr int kWarps = kBlockThreads / kWarpSize;

// A block sums one tile, into the result if it is the item's only one.
template <typename T, typename Pair>
struct Dot {
  using Acc = Accumulator<T>;
  struct Item {
    Pair pair;
    Acc* partials;
  };
  DotResults out;

  __device__ void operator()(const Item& item, int64_t block) const {
    const PairTile<T, Pair> tile(item.pair, block);
    typename PairTile<T, Pair>::Elements xs, ys;
    tile.load(xs, ys);
    const Acc of_thread = subtree<Sum<Acc>, kVectorsPerThread>(kVectorsPerThread, [&](int v) {
      Acc sum = 0;
#pragma unroll
      for (int i = 0; i < tile.kVector; ++i) sum = fma(widen(xs[v][i]), widen(ys[v][i]), sum);
      return sum;
    });
    const Acc sum = reduce_warps<Sum<Acc>>(reduce_lanes<Sum<Acc>>(of_thread, kWarpSize), kWarps);
    if (threadIdx.x > 0) return;
    if (item.partials) {
      item.partials[block] = sum;
    } else {
      write_scalar(out.data, out.dtype, item.pair.position, sum);
    }
  }
};

// One block sums an item's partials in a tree.
template <typename Acc>
struct FinishDot {
  struct Item {
    const Acc* partials;
    int64_t size;
    int64_t position;
  };
  DotResults out;

  __device__ void operator()(const Item& item, int64_t /*block*/) const {
    constexpr int kStep = kBlockThreads * kPartialsPerThread;
    const auto stack = stack_of_warp<Acc, kBlockThreads>();
    const Acc of_warp = reduce_in_turn<Sum<Acc>>(ceil_div(item.size, kStep), stack, [&](int step) {
      const Acc of_thread = subtree<Sum<Acc>, kPartialsPerThread>(kPartialsPerThread, [&](int i) {
        const int64_t at = int64_t{step} * kStep + i * kBlockThreads + threadIdx.x;
        return at < item.size ? item.partials[at] : 0;
      });
      return reduce_lanes<Sum<Acc>>(of_thread, kWarpSize);
    });
    const Acc sum = reduce_warps<Sum<Acc>>(of_warp, kWarps);
    if (threadIdx.x == 0) write_scalar(out.data, out.dtype, item.position, sum);
  }
};

}  // namespace

void launch_dots(const Pairs& pairs, DotResults out, void* workspace, cudaStream_t stream) {
  dispatch_floating(pairs.dtype, [&]<typename T>() {
    auto* partials = static_cast<Accumulator<T>*>(workspace);
    std::vector<typename FinishDot<Accumulator<T>>::Item> unfinished;
    const auto run = [&]<typename Pair>(const std::vector<Pair>& items) {
      Batcher batcher(Dot<T, Pair>{out}, stream);
      for (const Pair& pair : items) {
        const int64_t count = dot_partials_of(pair, pairs.dtype);
        batcher.add({pair, count > 0 ? partials : nullptr}, blocks_of(pair, pairs.dtype));
        if (count > 0) unfinished.push_back({partials, count, pair.position});
        partials += count;
      }
      batcher.flush();
    };
    run(pairs.flat);
    run(pairs.strided);

    Batcher finisher(FinishDot<Accumulator<T>>{out}, stream);
    for (const auto& item : unfinished) finisher.add(item, 1);
    finisher.flush();
  });
}

}  // namespace gpuops::aggregates
