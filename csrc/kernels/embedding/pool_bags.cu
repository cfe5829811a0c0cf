// The forward of bags. A team pools a short bag whole, id after id.
//
// A long bag is cut into chunks of kBagChunk ids, counted from its own start, with the remainder
// going to the last. So its bits do not depend on where it lies. The first kBagChunk positions of a
// chunk hold exactly one multiple of kBagChunk, which gives the chunk a team and a place for its
// partial, its window, without the host ever seeing the offsets.

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/embedding/launch.h"
#include "kernels/embedding/pools.cuh"
#include "kernels/embedding/read_bags.cuh"
#include "kernels/embedding/read_ids.cuh"
#include "kernels/embedding/teams.cuh"
#include "kernels/embedding/tuning.h"

namespace gpuops::embedding {
namespace {

constexpr uint32_t kNoBag = UINT32_MAX;

template <typename Pool>
struct Windows {
  uint32_t count;
  uint32_t* owners;  // the long bag whose chunk each holds, or kNoBag
  Pool* partials;
  int64_t row_vectors;

  __device__ Pool& partial(uint32_t window, int64_t vector) const {
    return partials[window * row_vectors + vector];
  }
};

// The windows of a bag's chunks, if it has more than one.
__device__ Span windows_of(Span bag) {
  const uint32_t first = (bag.begin + kBagChunk - 1) / kBagChunk;
  return {first, first + bag.size() / kBagChunk};
}

template <typename T, int kVector, typename Pool>
__device__ Pool pool_ids(const PoolArgs& args, Span span, int64_t column) {
  const T* columns = static_cast<const T*>(args.table.data) + column * args.table.column_stride;
  Pool pool = Pool::empty();
#pragma unroll 1
  for (uint32_t first = span.begin; first < span.end; first += kLoadsInFlight) {
    uint32_t rows[kLoadsInFlight];
    read_rows(args.ids, first, 1, span.end, rows);
    Packed<T, kVector> loaded[kLoadsInFlight];
    Accumulator<T> weights[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      weights[i] = 1;
      if (rows[i] < args.ids.num_rows) loaded[i].load(columns + rows[i] * args.table.row_stride);
    }
    if (!Pool::kIsMax && args.bags.weights) {
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i) {
        weights[i] = weight_of<T>(args.bags, min(first + i, span.end - 1));
      }
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (rows[i] < args.ids.num_rows) pool.take(loaded[i].unpack(), weights[i], first + i);
    }
  }
  return pool;
}

// A team owns a window or a bag. The windows come first, since their chunks take longest.
template <typename T, int kVector, typename Pool>
__global__ void __launch_bounds__(kPoolThreads, pool_blocks_per_sm(sizeof(Pool)))
    pool_bags_kernel(const Teams teams, const __grid_constant__ PoolArgs args,
                     const Windows<Pool> windows) {
  const TeamThread thread(teams);
  const uint32_t task = thread.row_tile * teams.teams + thread.team;
  const bool is_window = task < windows.count;
  wait_for_previous_kernel();
  if (thread.column >= args.table.width) return;

  const uint32_t last_bag = args.bags.count - 1;
  const uint32_t bag =
      is_window ? bag_at(args.bags, task * kBagChunk, 0, last_bag) : task - windows.count;
  if (bag > last_bag) return;
  Span span = span_of(args.bags, bag, args.ids.count);
  const Span chunks = windows_of(span);
  const bool is_long = chunks.size() > 1;
  if (is_window) {
    const bool has_chunk = is_long && task >= chunks.begin && task < chunks.end;
    if (thread.column == 0) windows.owners[task] = has_chunk ? bag : kNoBag;
    if (!has_chunk) return;
    span.begin += (task - chunks.begin) * kBagChunk;
    if (task + 1 < chunks.end) span.end = span.begin + kBagChunk;
  } else if (is_long) {
    return;
  }

  Pool pool = pool_ids<T, kVector, Pool>(args, span, thread.column);
  if (is_window) {
    windows.partial(task, thread.column / kVector) = pool;
  } else {
    pool.write(args, bag, thread.column);
  }
}

// One level of a long bag's tree, whose partials now lie `step` windows apart. A team whose window
// begins a group of kBagFanIn merges the group there. Again the last takes the remainder.
template <int kVector, typename Pool>
__global__ void __launch_bounds__(kBlockThreads)
    merge_chunks_kernel(const Teams teams, const __grid_constant__ PoolArgs args,
                        const Windows<Pool> windows, uint32_t step) {
  const TeamThread thread(teams);
  const uint32_t window = thread.row_tile * teams.teams + thread.team;
  wait_for_previous_kernel();
  if (window >= windows.count || thread.column >= args.table.width) return;
  const uint32_t bag = windows.owners[window];
  if (bag == kNoBag) return;

  const Span chunks = windows_of(span_of(args.bags, bag, args.ids.count));
  const uint32_t partials = chunks.size() / step;
  const uint32_t groups = max(partials / kBagFanIn, 1U);
  const uint32_t group = (window - chunks.begin) / (step * kBagFanIn);
  const bool leads_group = window == chunks.begin + group * step * kBagFanIn && group < groups;
  if (partials < 2 || !leads_group) return;

  const uint32_t size = group + 1 < groups ? kBagFanIn : partials - group * kBagFanIn;
  const int64_t vector = thread.column / kVector;
  Pool pool = Pool::empty();
#pragma unroll 8
  for (uint32_t i = 0; i < size; ++i) pool.merge(windows.partial(window + i * step, vector));
  if (groups > 1) {
    windows.partial(window, vector) = pool;
  } else {
    pool.write(args, bag, thread.column);
  }
}

template <typename T, int kVector, typename Pool>
void run(const PoolPlan& plan, const PoolArgs& args, void* workspace, cudaStream_t stream) {
  static_assert(sizeof(Pool) == pool_bytes(kVector, sizeof(Accumulator<T>), Pool::kIsMax));
  const auto shape_for = [](const Teams& teams, int64_t tasks) {
    return LaunchShape{.blocks = ceil_div(tasks, teams.teams) * teams.column_tiles,
                       .threads = threads_of(teams),
                       .start = Start::kEarly};
  };
  const Windows<Pool> windows{.count = static_cast<uint32_t>(plan.windows),
                              .owners = buffer_at<uint32_t>(workspace, plan.owners_offset),
                              .partials = buffer_at<Pool>(workspace, plan.partials_offset),
                              .row_vectors = args.table.width / kVector};
  launch(pool_bags_kernel<T, kVector, Pool>, shape_for(plan.teams, plan.windows + args.bags.count),
         stream, plan.teams, args, windows);

  // Most of these teams end at once, so fewer and larger blocks are quicker.
  Teams teams = plan.teams;
  teams.teams = kBlockThreads / teams.lanes;
  for (uint32_t merge = 0, step = 1; merge < plan.merges; ++merge, step *= kBagFanIn) {
    launch(merge_chunks_kernel<kVector, Pool>, shape_for(teams, plan.windows), stream, teams, args,
           windows, step);
  }
}

}  // namespace

void launch_pool(const PoolPlan& plan, const PoolArgs& args, void* workspace, cudaStream_t stream) {
  dispatch_floating(args.table.dtype, [&]<typename T>() {
    dispatch_power_of_two<1, kMaxVectorBytes / sizeof(T)>(plan.teams.vector, [&]<int kVector>() {
      if (args.bags.mode == BagMode::kMax) {
        run<T, kVector, MaxPool<T, kVector>>(plan, args, workspace, stream);
      } else {
        run<T, kVector, SumPool<T, kVector>>(plan, args, workspace, stream);
      }
    });
  });
}

}  // namespace gpuops::embedding
