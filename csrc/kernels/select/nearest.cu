// A block owns some queries and goes through the points a tile at a time. A warp has a few of the
// queries, and each lane a few of the tile's points, whose distances never leave its registers. Few
// of them beat the last of a query's list, and only those cost more than a comparison.

#include "kernels/common/dispatch.cuh"
#include "kernels/common/key_order.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/sort_items.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/select/keep_best.cuh"
#include "kernels/select/launch.h"
#include "kernels/select/metrics.h"
#include "kernels/select/neighbour_list.cuh"

namespace gpuops::select {
namespace {

// One pass, which finds the neighbours from `found` on.
template <typename Sum>
struct Search {
  using Rank = RankOf<Sum>;
  using Item = ItemOf<Rank>;

  Nearest problem;
  NearestPlan plan;
  KeyOrder<Rank> order;
  Item* lowest;  // for each query, the least item that earlier passes have not taken
  Item* lists;   // for each query and split
  uint32_t found;
  uint32_t k;

  // A float32 distance is not negative, and its NaN is the GPU's one, so its bits are its rank.
  __device__ static bool is_own_rank(Metric metric) {
    return sizeof(Sum) == 4 && metric != Metric::kDot;
  }

  __device__ Rank rank_of(Sum sum, Metric metric) const {
    Rank bits;
    memcpy(&bits, &sum, sizeof(bits));
    return is_own_rank(metric) ? bits : order.rank_of(bits);
  }

  __device__ void write(int64_t query, uint32_t place, Item item) const {
    const Rank rank = rank_in<Rank>(item);
    const Rank bits = is_own_rank(problem.metric) ? rank : order.bits_of(rank);
    Sum sum;
    memcpy(&sum, &bits, sizeof(sum));
    const int64_t at = query * problem.k + found + place;
    write_scalar(problem.distances, problem.dtype, at, distance_of(problem.metric, sum));
    problem.indices[at] = static_cast<uint32_t>(item);
    if (place + 1 == k && found + k < problem.k) lowest[query] = item + 1;
  }
};

// Columns of points in shared memory, a row for each column. A thread fills part of one row.
template <typename Sum, int kPoints>
struct Stage {
  static constexpr int kDepth = stage_depth(sizeof(Sum));
  static constexpr int kStep = kSearchThreads / kDepth;
  alignas(16) Sum rows[kDepth][kPoints + kMaxVectorBytes / sizeof(Sum)];

  __device__ static int own_row() { return threadIdx.x % kDepth; }

  __device__ __forceinline__ void fill(const Points& points, Dtype dtype, int64_t start,
                                       int64_t first, int64_t column) {
    const auto fill_from = [&]<typename T>(const T* data) {
      const int own = threadIdx.x / kDepth;
      const int left = min(points.count - first - own, int64_t{kPoints});
      data += start + (first + own) * points.point_stride + column * points.column_stride;
      T loaded[kPoints / kStep] = {};
#pragma unroll
      for (int i = 0; i < kPoints / kStep; ++i, data += kStep * points.point_stride) {
        if (i * kStep < left) loaded[i] = __ldg(data);
      }
#pragma unroll
      for (int i = 0; i < kPoints / kStep; ++i) rows[own_row()][own + i * kStep] = widen(loaded[i]);
    };
    if constexpr (sizeof(Sum) == 4) {
      if (dtype == Dtype::kFloat16) return fill_from(static_cast<const __half*>(points.data));
      if (dtype == Dtype::kBFloat16)
        return fill_from(static_cast<const __nv_bfloat16*>(points.data));
    }
    fill_from(static_cast<const Sum*>(points.data));
  }

  template <int kCount>
  __device__ Vector<Sum, kCount> read(int row, int first) const {
    return *reinterpret_cast<const Vector<Sum, kCount>*>(&rows[row][first]);
  }
};

// Every `stride`-th tile of a block's scattered walk over its split, from the `first`.
class TileWalk {
 public:
  __device__ TileWalk(const NearestPlan& plan, uint32_t split, uint32_t first, uint32_t stride)
      : tiles_(plan.tiles_per_split),
        base_(split * tiles_),
        step_(stride * plan.tile_step % tiles_),
        tile_(first * plan.tile_step % tiles_) {}

  __device__ uint32_t first_point() const { return (base_ + tile_) * kTilePoints; }
  __device__ void advance() { tile_ += step_ - (tile_ + step_ >= tiles_ ? tiles_ : 0); }

 private:
  uint32_t tiles_;
  uint32_t base_;
  uint32_t step_;
  uint32_t tile_;
};

template <typename Sum, Metric kMetric>
__global__ void __launch_bounds__(kSearchThreads, kSearchBlocksPerSm)
    search_kernel(const __grid_constant__ Search<Sum> search) {
  using Rank = RankOf<Sum>;
  using Item = ItemOf<Rank>;
  constexpr int kOwn = queries_per_warp(sizeof(Sum));
  constexpr int kQueries = queries_per_block(sizeof(Sum));
  constexpr int kDepth = stage_depth(sizeof(Sum));
  using Sums = Sum[kOwn][kPointsPerLane];
  __shared__ Stage<Sum, kQueries> xs;
  __shared__ Stage<Sum, kTilePoints> ys;
  extern __shared__ __align__(16) uint32_t memory[];
  let_next_kernel_start();

  const Nearest& problem = search.problem;
  const NearestPlan& plan = search.plan;
  const uint32_t lane = threadIdx.x % kWarpSize;
  const uint32_t own = threadIdx.x / kWarpSize * kOwn;
  const uint32_t split = blockIdx.x % plan.splits;
  const uint32_t batch = blockIdx.x / plan.splits / plan.query_tiles;
  const int64_t first_query = (blockIdx.x / plan.splits - batch * plan.query_tiles) * kQueries;
  const int64_t own_query = batch * problem.queries.count + first_query + own;
  const int own_count = min(problem.queries.count - first_query - own, int64_t{kOwn});
  const int64_t x_start = problem.queries.starts.offset_of(batch);
  const int64_t y_start = problem.points.starts.offset_of(batch);

  Item* lists = reinterpret_cast<Item*>(memory) + own * search.k;
  for (uint32_t i = lane; i < kOwn * search.k; i += kWarpSize)
    lists[i] = NeighbourList<Rank>::vacant();
  Rank bars[kOwn];
#pragma unroll
  for (Rank& bar : bars) bar = kWorst<Rank>;

  const auto add_up = [&](Sums& sums, int first_row, int depth) {
#pragma unroll 4
    for (int row = 0; row < depth; ++row) {
      const auto x = xs.template read<kOwn>(row, own);
      const auto y = ys.template read<kPointsPerLane>(first_row + row, lane * kPointsPerLane);
#pragma unroll
      for (int i = 0; i < kOwn; ++i) {
#pragma unroll
        for (int j = 0; j < kPointsPerLane; ++j)
          sums[i][j] = add_term<kMetric>(sums[i][j], x[i], y[j]);
      }
    }
  };
  const auto offer = [&](const Sums& sums, uint32_t first_point) {
    Rank ranks[kOwn][kPointsPerLane];
    uint32_t reached = 0;  // a bit for each query
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      Rank best = kWorst<Rank>;
#pragma unroll
      for (int j = 0; j < kPointsPerLane; ++j) {
        ranks[i][j] = search.rank_of(sums[i][j], kMetric);
        best = min(best, ranks[i][j]);
      }
      if (best <= bars[i]) reached |= 1U << i;
    }
    reached = __reduce_or_sync(kWholeWarp, reached) & ~(~0U << own_count);
    if (reached == 0) return;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      if (!(reached >> i & 1)) continue;
      const Item lowest = search.found > 0 ? search.lowest[own_query + i] : 0;
      bars[i] = NeighbourList<Rank>(lists + i * search.k, search.k)
                    .take(ranks[i], first_point, problem.points.count, lowest);
    }
  };

  // Narrow points leave room for several tiles in one stage.
  const int depth = min(max(problem.width, int64_t{1}), int64_t{kDepth});
  const uint32_t slots = kDepth / depth;
  const uint32_t own_slot = ys.own_row() / depth;
  TileWalk staged(plan, split, own_slot, slots);
  const auto stage = [&](int64_t first_column, bool has_new_queries) {
    const int64_t column = first_column + ys.own_row() - own_slot * depth;
    __syncthreads();
    if (column < problem.width && own_slot < slots) {
      if (has_new_queries && own_slot == 0)
        xs.fill(problem.queries, problem.dtype, x_start, first_query, column);
      ys.fill(problem.points, problem.dtype, y_start, staged.first_point(), column);
    }
    __syncthreads();
    return static_cast<int>(min(problem.width - first_column, int64_t{depth}));
  };

  TileWalk walk(plan, split, 0, 1);
  for (uint32_t visited = 0; visited < plan.tiles_per_split; staged.advance()) {
    const int rows = stage(0, visited == 0 || problem.width > kDepth);
    for (uint32_t slot = 0; slot < slots && visited < plan.tiles_per_split; ++slot, ++visited) {
      Sums sums = {};
      if (own_count > 0) add_up(sums, slot * depth, rows);
      for (int64_t column = kDepth; column < problem.width; column += kDepth) {
        const int more_rows = stage(column, true);
        Sums run = {};
        if (own_count > 0) add_up(run, 0, more_rows);
#pragma unroll
        for (int i = 0; i < kOwn; ++i) {
#pragma unroll
          for (int j = 0; j < kPointsPerLane; ++j) sums[i][j] += run[i][j];
        }
      }
      if (own_count > 0) offer(sums, walk.first_point());
      walk.advance();
    }
  }

  for (int i = 0; i < own_count; ++i) {
    for (uint32_t place = lane; place < search.k; place += kWarpSize) {
      const Item item = lists[i * search.k + place];
      if (plan.splits == 1) {
        search.write(own_query + i, place, item);
      } else {
        search.lists[((own_query + i) * plan.splits + split) * search.k + place] = item;
      }
    }
  }
}

// A block owns a query, and selects among the lists of its splits.
template <typename Sum>
__global__ void __launch_bounds__(kMaxBlockThreads)
    merge_lists_kernel(const __grid_constant__ Search<Sum> search) {
  using Rank = RankOf<Sum>;
  using Item = ItemOf<Rank>;
  extern __shared__ __align__(16) uint32_t bins[];
  const uint32_t room = search.plan.merger.room;
  Item* best = reinterpret_cast<Item*>(bins + blockDim.x * kBinsPerThread);
  const uint32_t count = search.plan.splits * search.k;
  const Item* items = search.lists + int64_t{blockIdx.x} * count;
  wait_for_previous_kernel();
  const auto each_item = [&](Item, const auto& visit) {
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) visit(items[i]);
  };
  const Kept<Item> kept = keep_best(each_item, search.k, NeighbourList<Rank>::vacant() - 1,
                                    count <= room, best, room, bins);
  const Item* sorted = sort_items(best, best + room, kept.count, threadIdx.x, blockDim.x);
  for (uint32_t place = threadIdx.x; place < search.k; place += blockDim.x) {
    search.write(blockIdx.x, place, sorted[place]);
  }
}

template <typename Sum>
void run_passes(const NearestPlan& plan, const Nearest& problem, void* workspace,
                cudaStream_t stream) {
  using Item = ItemOf<RankOf<Sum>>;
  Search<Sum> search{problem,
                     plan,
                     {accumulator_of(problem.dtype), problem.metric == Metric::kDot},
                     static_cast<Item*>(workspace),
                     buffer_at<Item>(workspace, plan.lists_offset)};
  for (; search.found < problem.k; search.found += search.k) {
    search.k = std::min(plan.neighbours_per_pass, problem.k - search.found);
    dispatch_metric(problem.metric, [&]<Metric kMetric>() {
      launch(search_kernel<Sum, kMetric>,
             {plan.blocks, kSearchThreads, static_cast<size_t>(plan.shared_bytes), Start::kInOrder,
              queries_per_block(sizeof(Sum)) * kMaxNeighboursPerPass * sizeof(Item)},
             stream, search);
    });
    if (plan.splits == 1) continue;
    launch(merge_lists_kernel<Sum>,
           {problem.batches * problem.queries.count, dim3(plan.merger.threads),
            static_cast<size_t>(plan.merger.shared_bytes), Start::kEarly},
           stream, search);
  }
}

}  // namespace

void launch_nearest(const NearestPlan& plan, const Nearest& problem, void* workspace,
                    cudaStream_t stream) {
  const auto run = problem.dtype == Dtype::kFloat64 ? run_passes<double> : run_passes<float>;
  run(plan, problem, workspace, stream);
}

}  // namespace gpuops::select
