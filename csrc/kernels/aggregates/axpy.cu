#include "kernels/aggregates/batch.cuh"
#include "kernels/aggregates/launch.h"
#include "kernels/aggregates/pair_tile.cuh"
#include "kernels/common/dispatch.cuh"

namespace gpuops::aggregates {
namespace {

template <typename T, typename Pair>
struct Axpy {
  using Item = Pair;
  Scalars alphas;

  __device__ void operator()(const Pair& pair, int64_t block) const {
    const PairTile<T, Pair> tile(pair, block);
    typename PairTile<T, Pair>::Elements xs, ys;
    tile.load(xs, ys);
    const Accumulator<T> alpha =
        read_scalar(static_cast<const char*>(alphas.data) +
                        pair.position * alphas.stride * size_of(alphas.dtype),
                    alphas.dtype);
#pragma unroll
    for (int v = 0; v < kVectorsPerThread; ++v) {
#pragma unroll
      for (int i = 0; i < tile.kVector; ++i) {
        ys[v][i] = narrow<T>(fma(alpha, widen(xs[v][i]), widen(ys[v][i])));
      }
    }
    tile.store_y(ys);
  }
};

}  // namespace

void launch_axpys(const Pairs& pairs, const Scalars& alpha, cudaStream_t stream) {
  dispatch_floating(pairs.dtype, [&]<typename T>() {
    const auto run = [&]<typename Pair>(const std::vector<Pair>& items) {
      Batcher batcher(Axpy<T, Pair>{alpha}, stream);
      for (const Pair& pair : items) batcher.add(pair, blocks_of(pair, pairs.dtype));
      batcher.flush();
    };
    run(pairs.flat);
    run(pairs.strided);
  });
}

}  // namespace gpuops::aggregates
