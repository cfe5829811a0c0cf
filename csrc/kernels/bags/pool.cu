// The forward of bags, for one feature or for many. A team pools a few adjacent short bags as one
// stream of ids, so that rows of all of them are in flight at once.
//
// A long bag is cut into chunks of kBagChunk ids, counted from its own start, with the remainder
// going to the last. So its bits do not depend on where it lies. The first kBagChunk positions of a
// chunk hold exactly one multiple of kBagChunk, which gives the chunk a team and a place for its
// partial, its window, without the host ever seeing the offsets.

#include "kernels/bags/launch.h"
#include "kernels/bags/pools.cuh"
#include "kernels/bags/tuning.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/teams.cuh"
#include "kernels/common/upload.cuh"
#include "kernels/common/workspace_layout.h"

namespace gpuops::bags {
namespace {

constexpr uint32_t kNoBag = UINT32_MAX;
constexpr uint32_t kNoStop = UINT32_MAX;

// The kernels of one vector size serve the features that have it, and pass over the others.
struct Pooling {
  // Null in a small call of one feature. That saves their upload, and its chunks are looked for
  // beside the short bags, whether or not any is long.
  PlannedFeature* features;
  PlannedFeature lone;
  uint32_t* order;  // in which the blocks take the features; null for their own
  FeatureBags input;
  void* out;
  int64_t out_width;
  int32_t* max_positions;
  uint32_t windows;
  uint32_t* owners;  // the long bag whose chunk each window holds, or kNoBag
  char* partials;
  int64_t window_bytes;

  __device__ const PlannedFeature& feature(uint32_t number) const {
    return features ? features[number] : lone;
  }

  template <typename T, int kVector>
  __device__ BagSink<T, kVector> sink(const PlannedFeature& feature, int64_t column) const {
    return {static_cast<T*>(out) + feature.first_column + column, max_positions + column, out_width,
            feature.stores_vectors, feature.mode == BagMode::kMean};
  }

  template <typename Pool>
  __device__ Pool& partial(uint32_t window, int64_t vector) const {
    return reinterpret_cast<Pool*>(partials + window * window_bytes)[vector];
  }
};

// The windows of a bag's chunks, if it has more than one.
__device__ Span windows_of(Span bag) {
  const uint32_t first = (bag.begin + kBagChunk - 1) / kBagChunk;
  return {first, first + bag.size() / kBagChunk};
}

// Takes the ids in order. Before the one at `stop`, it calls `next(pool)` for the next stop.
// It may count past the last id, so the last stop must be kNoStop.
template <int kVector, typename Pool, typename T, typename Next>
__device__ __forceinline__ void pool_ids(const BagReader<T>& reader, Span ids, uint32_t stop,
                                         Pool& pool, const Next& next) {
  constexpr int kBatch = pool_batch(sizeof(Pool));
#pragma unroll 1
  for (uint32_t first = ids.begin; first < ids.end; first += kBatch) {
    const uint32_t count = ids.end - first;
    uint32_t rows[kBatch];
    reader.read_ids(first, count, rows);
    Packed<T, kVector> loaded[kBatch];
    uint32_t are_taken = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const T* columns = reader.columns_of(rows[i]);
      const bool is_taken = i < count && !reader.is_padding(rows[i]);
      if (is_taken) loaded[i].load(columns);
      are_taken |= static_cast<uint32_t>(is_taken) << i;
    }
    Accumulator<T> weights[kBatch] = {};
    if constexpr (!Pool::kIsMax) reader.read_weights(first, count, weights);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
#pragma unroll 1
      while (stop <= first + i) stop = next(pool);
      if (are_taken >> i & 1) pool.take(loaded[i].unpack(), weights[i], first + i);
    }
  }
}

// Pools adjacent short bags, whose outer bounds have been checked.
template <typename Pool, typename T, int kVector>
__device__ __forceinline__ void pool_bags(const FeatureBags& input, uint32_t feature, Span bags,
                                          Span ids, const BagReader<T>& reader,
                                          const BagSink<T, kVector>& sink) {
  if (bags.size() == 0) return;
  uint32_t bag = bags.begin;
  uint32_t bound = ids.begin;
  const auto end_of_bag = [&] {
    if (bag + 1 >= bags.end) return kNoStop;
    return bound = checked_bound(inner_bound_of(input, feature, bag + 1), bound, ids.end);
  };
  const auto finish = [&](Pool& pool) {
    pool.write(reader, sink, bag++);
    pool = Pool::empty();
    return end_of_bag();
  };
  Pool pool = Pool::empty();
  pool_ids<kVector>(reader, ids, end_of_bag(), pool, finish);
#pragma unroll 1
  while (bag < bags.end) finish(pool);
}

// A block owns some bags of one feature, and a tile of their columns.
template <typename T, int kVector, typename Pool>
__global__ void __launch_bounds__(kPoolThreads, pool_blocks_per_sm(sizeof(Pool), Pool::kIsMax))
    pool_bags_kernel(const __grid_constant__ Pooling pooling, uint32_t blocks_per_feature,
                     uint32_t bags_per_team) {
  if (pooling.features) let_next_kernel_start();
  wait_for_previous_kernel();
  if (!pooling.features && pooling.windows > 0) let_next_kernel_start();
  const FeatureBags& input = pooling.input;
  const uint32_t turn = blockIdx.x / blocks_per_feature;
  const uint32_t number = pooling.order ? pooling.order[turn] : turn;
  const uint32_t block = blockIdx.x % blocks_per_feature;
  const PlannedFeature feature = pooling.feature(number);
  const uint32_t teams = kPoolThreads / feature.lanes;
  const uint32_t team = threadIdx.x / feature.lanes;
  const int64_t column =
      (int64_t{block % feature.column_tiles} * feature.lanes + threadIdx.x % feature.lanes) *
      kVector;
  const int64_t first = (int64_t{block / feature.column_tiles} * teams + team) * bags_per_team;
  if (feature.vector != kVector || team >= teams || column >= feature.table.width) return;
  if (first >= input.batch) return;

  const BagReader<T> reader(input, feature.table, number, column);
  const auto sink = pooling.sink<T, kVector>(feature, column);
  const uint32_t last = min(first + bags_per_team, int64_t{input.batch});
  const int64_t outer[] = {bound_of(input, number, first), bound_of(input, number, last)};
  uint32_t bound = checked_bound(outer[0], 0, input.ids.count);
  const uint32_t end = checked_bound(outer[1], bound, input.ids.count);
  for (Span bags{static_cast<uint32_t>(first)}; bags.begin < last; bags.begin = bags.end + 1) {
    // The bags up to the next long one, for which there is mostly no room.
    const bool all_are_short = end - bound < 2 * kBagChunk;
    Span ids{bound, all_are_short ? end : bound};
    for (bags.end = all_are_short ? last : bags.begin; bags.end < last; ++bags.end) {
      bound = checked_bound(bound_of(input, number, bags.end + 1), bound, end);
      if (bound - ids.end >= 2 * kBagChunk) break;
      ids.end = bound;
    }
    if (bags.end < last && pooling.features) pooling.features[0].found_long_bags = true;
    pool_bags<Pool>(input, number, bags, ids, reader, sink);
  }
}

// Calls visit(window, vector) for a thread's part of all windows, if any bag is long.
template <typename Visit>
__device__ __forceinline__ void for_each_window(const Pooling& pooling, const Teams& teams,
                                                const Visit& visit) {
  if (pooling.features && !pooling.features[0].found_long_bags) return;
#pragma unroll 1
  for (int64_t task = blockIdx.x * teams.teams + threadIdx.y;
       task < pooling.windows * teams.column_tiles; task += gridDim.x * teams.teams) {
    const int64_t window = divide(task, teams.column_tiles);
    visit(window, (task - window * teams.column_tiles) * teams.lanes + threadIdx.x);
  }
}

template <typename T, int kVector, typename Pool>
__global__ void __launch_bounds__(kPoolThreads, pool_blocks_per_sm(sizeof(Pool), Pool::kIsMax))
    pool_chunks_kernel(const __grid_constant__ Pooling pooling, const Teams teams) {
  const FeatureBags& input = pooling.input;
  let_next_kernel_start();
  if (pooling.features) wait_for_previous_kernel();
  for_each_window(pooling, teams, [&](uint32_t window, int64_t vector) {
    const uint32_t last_bag = input.bags.count - 1;
    const uint32_t bag = bag_at(input.bags, window * kBagChunk, 0, last_bag);
    const Span ids = span_of(input.bags, bag, input.ids.count);
    const Span chunks = windows_of(ids);
    const PlannedFeature& feature = pooling.feature(bag / input.batch);
    const bool is_chunk = chunks.size() > 1 && chunks.begin <= window && window < chunks.end &&
                          feature.vector == kVector;
    if (vector == 0) pooling.owners[window] = is_chunk ? bag : kNoBag;
    if (!is_chunk || vector * kVector >= feature.table.width) return;

    const uint32_t begin = ids.begin + (window - chunks.begin) * kBagChunk;
    const Span chunk{begin, window + 1 < chunks.end ? begin + kBagChunk : ids.end};
    const BagReader<T> reader(input, feature.table, bag / input.batch, vector * kVector);
    Pool pool = Pool::empty();
    pool_ids<kVector>(reader, chunk, kNoStop, pool, [](Pool&) { return kNoStop; });
    pooling.partial<Pool>(window, vector) = pool;
  });
  wait_for_previous_kernel();
}

// One level of a long bag's tree, whose partials now lie `step` windows apart. A team whose window
// begins a group of kBagFanIn merges the group there. Again the last takes the remainder.
template <typename T, int kVector, typename Pool>
__global__ void __launch_bounds__(kPoolThreads)
    merge_chunks_kernel(const __grid_constant__ Pooling pooling, const Teams teams, uint32_t step) {
  const FeatureBags& input = pooling.input;
  let_next_kernel_start();
  wait_for_previous_kernel();
  for_each_window(pooling, teams, [&](uint32_t window, int64_t vector) {
    const uint32_t bag = pooling.owners[window];
    if (bag == kNoBag) return;
    const PlannedFeature& feature = pooling.feature(bag / input.batch);
    const Span chunks = windows_of(span_of(input.bags, bag, input.ids.count));
    const uint32_t partials = chunks.size() / step;
    const uint32_t groups = max(partials / kBagFanIn, 1U);
    const uint32_t group = (window - chunks.begin) / (step * kBagFanIn);
    const bool leads_group = window == chunks.begin + group * step * kBagFanIn && group < groups;
    const int64_t column = vector * kVector;
    if (partials < 2 || !leads_group || column >= feature.table.width) return;

    const uint32_t size = group + 1 < groups ? kBagFanIn : partials - group * kBagFanIn;
    Pool pool = Pool::empty();
#pragma unroll 8
    for (uint32_t i = 0; i < size; ++i)
      pool.merge(pooling.partial<Pool>(window + i * step, vector));
    if (groups > 1) {
      pooling.partial<Pool>(window, vector) = pool;
    } else {
      pool.write(BagReader<T>(input, feature.table, bag / input.batch, column),
                 pooling.sink<T, kVector>(feature, column), bag % input.batch);
    }
  });
}

template <typename T, int kVector, typename Pool>
void run(const PoolPlan& plan, const Pooling& pooling, cudaStream_t stream) {
  static_assert(sizeof(Pool) == pool_bytes(kVector, sizeof(Accumulator<T>), Pool::kIsMax));
  launch(pool_bags_kernel<T, kVector, Pool>,
         {plan.blocks_per_feature * std::ssize(plan.features), kPoolThreads, 0, Start::kEarly},
         stream, pooling, plan.blocks_per_feature, plan.bags_per_team);
  if (plan.merges == 0) return;

  const Teams teams =
      teams_over(round_up(plan.widest, kVector), kVector, kMaxLanes, kPoolThreads, kPoolThreads);
  const int64_t blocks = ceil_div(plan.windows * teams.column_tiles, teams.teams);
  const LaunchShape shape{at_most(blocks, plan.window_blocks), threads_of(teams), 0, Start::kEarly};
  launch(pool_chunks_kernel<T, kVector, Pool>, shape, stream, pooling, teams);
  for (uint32_t merge = 0, step = 1; merge < plan.merges; ++merge, step *= kBagFanIn) {
    launch(merge_chunks_kernel<T, kVector, Pool>, shape, stream, pooling, teams, step);
  }
}

}  // namespace

void launch_pool(const PoolPlan& plan, const PoolFeaturesArgs& args, void* workspace,
                 cudaStream_t stream) {
  const Pooling pooling{
      .features = plan.is_small ? nullptr : static_cast<PlannedFeature*>(workspace),
      .lone = plan.features[0],
      .order = plan.orders_features ? buffer_at<uint32_t>(workspace, plan.order_offset) : nullptr,
      .input = args.input,
      .out = args.out,
      .out_width = args.out_width,
      .max_positions = args.max_positions,
      .windows = static_cast<uint32_t>(plan.windows),
      .owners = buffer_at<uint32_t>(workspace, plan.owners_offset),
      .partials = buffer_at<char>(workspace, plan.partials_offset),
      .window_bytes = plan.window_bytes};
  if (!plan.is_small) upload<PlannedFeature>(plan.features, pooling.features, stream);
  if (pooling.order) order_features(args.input, std::ssize(plan.features), pooling.order, stream);
  dispatch_floating(args.features[0].table.dtype, [&]<typename T>() {
    for (int vector = 1; vector <= kMaxVectorBytes / sizeof(T); vector *= 2) {
      if (std::ranges::count(plan.features, vector, &PlannedFeature::vector) == 0) continue;
      dispatch_power_of_two<1, kMaxVectorBytes / sizeof(T)>(vector, [&]<int kVector>() {
        if (args.max_positions) {
          run<T, kVector, MaxPool<T, kVector>>(plan, pooling, stream);
        } else {
          run<T, kVector, SumPool<T, kVector>>(plan, pooling, stream);
        }
      });
    }
  });
}

}  // namespace gpuops::bags
