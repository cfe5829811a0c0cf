#include "kernels/aggregates/batch.cuh"
#include "kernels/aggregates/launch.h"
#include "kernels/aggregates/multipliers.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/vector.cuh"

namespace gpuops::aggregates {
namespace {

// Brings a factor's stages to shared memory by way of registers, so that the next one is in flight
// while the last is multiplied. Lanes lie along whichever dim is closer in memory.
template <typename T>
class StageLoader {
 public:
  __device__ StageLoader(const Factor& factor, int64_t first_line, int64_t lines,
                         int64_t first_step)
      : is_along_depth_(factor.depth_stride < factor.width_stride),
        line_(is_along_depth_ ? threadIdx.x / kTileDepth : threadIdx.x % kTileWidth),
        step_(is_along_depth_ ? threadIdx.x % kTileDepth : threadIdx.x / kTileWidth),
        lines_(min(lines - first_line, int64_t{kTileWidth})),
        spacing_(line_of(1) * factor.width_stride + step_of(1) * factor.depth_stride),
        stage_stride_(kTileDepth * factor.depth_stride),
        next_(static_cast<const T*>(factor.data) + (first_line + line_) * factor.width_stride +
              (first_step + step_) * factor.depth_stride) {}

  // One stage is too little to cover the memory's latency. A thread asks for the sector at one of
  // its places in a later stage, which between all of them covers a dense factor.
  __device__ void prefetch(int steps, int stages_ahead) const {
    const int i = threadIdx.x % kLoads;
    if (line_ + line_of(i) >= lines_ || step_ + step_of(i) + stages_ahead * kTileDepth >= steps)
      return;
    prefetch_to_l2(next_ + stages_ahead * stage_stride_ + i * spacing_);
  }

  // What lies outside the factor reads as zero.
  __device__ void fetch(int steps) {
    const int inside = is_along_depth_ ? (step_ < steps ? (lines_ - line_) * kTileDepth : 0)
                                       : (line_ < lines_ ? (steps - step_) * kTileWidth : 0);
    const T* address = next_;
#pragma unroll
    for (int i = 0; i < kLoads; ++i, address += spacing_) {
      held_[i] = i * kBlockThreads < inside ? __ldg(address) : narrow<T>(0);
    }
    next_ += stage_stride_;
  }

  __device__ void store(Stage<T>& stage) const {
    const auto store_all = [&]<int kLines, int kSteps>() {
      T* first = &stage.lines[line_][step_];
#pragma unroll
      for (int i = 0; i < kLoads; ++i) first[i * (kLines * Stage<T>::kPitch + kSteps)] = held_[i];
    };
    if (is_along_depth_) return store_all.template operator()<kBlockThreads / kTileDepth, 0>();
    store_all.template operator()<0, kBlockThreads / kTileWidth>();
  }

 private:
  static constexpr int kLoads = kTileWidth * kTileDepth / kBlockThreads;

  __device__ int line_of(int i) const {
    return is_along_depth_ ? i * kBlockThreads / kTileDepth : 0;
  }
  __device__ int step_of(int i) const {
    return is_along_depth_ ? 0 : i * kBlockThreads / kTileWidth;
  }

  bool is_along_depth_;
  int line_;
  int step_;
  int lines_;
  int64_t spacing_;
  int64_t stage_stride_;
  const T* next_;
  T held_[kLoads];
};

// A block owns one tile of the result, over one split of the depth.
template <typename T>
struct Multiply {
  struct Item {
    Product product;
    Accumulator<T>* partials;
  };

  int tile_rows;

  __device__ void operator()(const Item& item, int64_t block) const {
    __shared__ Stage<T> lhs_stage;
    __shared__ Stage<T> rhs_stage;
    const Product& product = item.product;
    const uint32_t column_tiles = ceil_div(product.columns, kTileWidth);
    const uint32_t tiles =
        column_tiles * ((product.rows + tile_rows - 1) >> (__ffs(tile_rows) - 1));
    const int64_t split = static_cast<uint32_t>(block) / tiles;
    const uint32_t tile = block - split * tiles;
    const int64_t first_row = int64_t{tile / column_tiles} * tile_rows;
    const int rows = min(product.rows - first_row, int64_t{tile_rows});
    const int64_t first_column = int64_t{tile % column_tiles} * kTileWidth;
    const int64_t first_step = split * kMaxRunDepth;

    StageLoader<T> lhs(product.lhs, first_row, first_row + rows, first_step);
    StageLoader<T> rhs(product.rhs, first_column, product.columns, first_step);
    Multiplier<T> multiplier;
    int left = min(product.depth - first_step, int64_t{kMaxRunDepth});
    for (int ahead = 1; ahead <= kStagesAhead; ++ahead) {
      lhs.prefetch(left, ahead);
      rhs.prefetch(left, ahead);
    }
    lhs.fetch(left);
    rhs.fetch(left);
    while (left > 0) {
      lhs.store(lhs_stage);
      rhs.store(rhs_stage);
      __syncthreads();
      const int steps = min(left, kTileDepth);
      left -= kTileDepth;
      lhs.prefetch(left, kStagesAhead);
      rhs.prefetch(left, kStagesAhead);
      lhs.fetch(left);
      rhs.fetch(left);
      multiplier.add(lhs_stage, rhs_stage, rows, steps);
      __syncthreads();
    }

    multiplier.for_each([&](int row, int column, Accumulator<T> sum) {
      if (row >= rows || first_column + column >= product.columns) return;
      const int64_t cell = (first_row + row) * product.columns + first_column + column;
      if (item.partials) {
        item.partials[split * product.rows * product.columns + cell] = sum;
      } else {
        static_cast<T*>(product.out)[cell] = narrow<T>(sum);
      }
    });
  }
};

// A thread sums one cell's partials, in float64 so that their number does not show in the error.
template <typename T>
struct FinishProduct {
  struct Item {
    const Accumulator<T>* partials;
    T* out;
    int64_t cells;
    int64_t splits;
  };

  __device__ void operator()(const Item& item, int64_t block) const {
    const int64_t cell = block * kBlockThreads + threadIdx.x;
    if (cell >= item.cells) return;
    double sum = 0;
#pragma unroll 16
    for (int64_t split = 0; split < item.splits; ++split)
      sum += item.partials[split * item.cells + cell];
    item.out[cell] = narrow<T>(sum);
  }
};

}  // namespace

template <typename T>
inline constexpr int kBlocksPerSm<Multiply<T>> = product_blocks_per_sm(sizeof(T));

void launch_products(const Plan& plan, Dtype dtype, void* workspace, cudaStream_t stream) {
  dispatch_floating(dtype, [&]<typename T>() {
    auto* partials = static_cast<Accumulator<T>*>(workspace);
    std::vector<typename FinishProduct<T>::Item> unfinished;
    Batcher batcher(Multiply<T>{plan.tile_rows}, stream);
    for (const Product& product : plan.products) {
      const int64_t count = product_partials_of(product);
      batcher.add({product, count > 0 ? partials : nullptr},
                  tiles_of(product, plan.tile_rows) * splits_of(product));
      if (count == 0) continue;
      unfinished.push_back({partials, static_cast<T*>(product.out), product.rows * product.columns,
                            splits_of(product)});
      partials += count;
    }
    batcher.flush();

    Batcher finisher(FinishProduct<T>{}, stream);
    for (const auto& item : unfinished) finisher.add(item, ceil_div(item.cells, kBlockThreads));
    finisher.flush();
  });
}

}  // namespace gpuops::aggregates
