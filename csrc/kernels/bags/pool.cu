// The forward of bags. A team pools a short bag whole, id after id.
//
// A long bag is cut into chunks of kBagChunk ids, counted from its own start, with the remainder
// going to the last. So its bits do not depend on where it lies. The first kBagChunk positions of a
// chunk hold exactly one multiple of kBagChunk, which gives the chunk a team and a place for its
// partial, its window, without the host ever seeing the offsets.

#include "kernels/bags/launch.h"
#include "kernels/bags/pools.cuh"
#include "kernels/bags/read_bags.cuh"
#include "kernels/bags/tuning.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/teams.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/read_ids.cuh"

namespace gpuops::bags {
namespace {

constexpr uint32_t kNoBag = UINT32_MAX;
// Room for the longest chunk's rows, and one vector more to put teams on different banks.
constexpr int kListPitch = 2 * kBagChunk + kMaxVectorBytes / sizeof(uint32_t);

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

// What a team pools: a short bag, a long bag's chunk, or nothing.
struct Task {
  uint32_t bag = kNoBag;
  Span ids = {};
};

__device__ Task short_bag(const PoolArgs& args, uint32_t bag) {
  if (bag >= args.bags.count) return {};
  const Span ids = span_of(args.bags, bag, args.ids.count);
  return windows_of(ids).size() > 1 ? Task{} : Task{bag, ids};
}

__device__ Task chunk_in(const PoolArgs& args, uint32_t window) {
  const uint32_t bag = bag_at(args.bags, window * kBagChunk, 0, args.bags.count - 1);
  const Span ids = span_of(args.bags, bag, args.ids.count);
  const Span chunks = windows_of(ids);
  if (chunks.size() < 2 || window < chunks.begin || window >= chunks.end) return {};
  const uint32_t begin = ids.begin + (window - chunks.begin) * kBagChunk;
  return {bag, {begin, window + 1 < chunks.end ? begin + kBagChunk : ids.end}};
}

// The lanes share out reading and checking the ids, which would otherwise be most of their work.
// Whole batches are listed, with num_rows past the end.
__device__ void list_rows(const Ids& ids, Span span, uint32_t* rows) {
  const uint32_t size = round_up(span.size(), kLoadsInFlight);
  for (uint32_t first = threadIdx.x; first < size; first += kMembersPerThread * blockDim.x) {
    uint32_t loaded[kMembersPerThread];
    segments::read_rows(ids, span.begin + first, blockDim.x, span.end, loaded);
#pragma unroll
    for (int i = 0; i < kMembersPerThread; ++i) {
      if (first + i * blockDim.x < size) rows[first + i * blockDim.x] = loaded[i];
    }
  }
  __syncthreads();
}

template <typename T, int kVector, typename Pool>
__device__ Pool pool_rows(const PoolArgs& args, Span span, const uint32_t* listed, int64_t column) {
  const T* columns = static_cast<const T*>(args.table.data) + column * args.table.column_stride;
  const auto* batch = reinterpret_cast<const Vector<uint32_t, kLoadsInFlight>*>(listed);
  Pool pool = Pool::empty();
#pragma unroll 1
  for (uint32_t first = span.begin; first < span.end; first += kLoadsInFlight) {
    const auto rows = *batch++;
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
  extern __shared__ uint4 shared_words[];
  const TeamThread thread(teams);
  uint32_t* rows = reinterpret_cast<uint32_t*>(shared_words) + thread.team * kListPitch;
  const uint32_t number = thread.row_tile * teams.teams + thread.team;
  const bool is_window = number < windows.count;
  wait_for_previous_kernel();

  const Task task = is_window ? chunk_in(args, number) : short_bag(args, number - windows.count);
  if (is_window && thread.column == 0) windows.owners[number] = task.bag;
  list_rows(args.ids, task.ids, rows);
  if (task.bag == kNoBag || thread.column >= args.table.width) return;

  Pool pool = pool_rows<T, kVector, Pool>(args, task.ids, rows, thread.column);
  if (is_window) {
    windows.partial(number, thread.column / kVector) = pool;
  } else {
    pool.write(args, task.bag, thread.column);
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
  const Windows<Pool> windows{.count = static_cast<uint32_t>(plan.windows),
                              .owners = buffer_at<uint32_t>(workspace, plan.owners_offset),
                              .partials = buffer_at<Pool>(workspace, plan.partials_offset),
                              .row_vectors = args.table.width / kVector};
  launch(pool_bags_kernel<T, kVector, Pool>,
         {plan.blocks, threads_of(plan.teams), plan.teams.teams * kListPitch * sizeof(uint32_t),
          Start::kEarly},
         stream, plan.teams, args, windows);

  // Most of these teams end at once, so fewer and larger blocks are quicker.
  Teams teams = plan.teams;
  teams.teams = kBlockThreads / teams.lanes;
  for (uint32_t merge = 0, step = 1; merge < plan.merges; ++merge, step *= kBagFanIn) {
    launch(merge_chunks_kernel<kVector, Pool>,
           {ceil_div(plan.windows, teams.teams) * teams.column_tiles, threads_of(teams), 0,
            Start::kEarly},
           stream, teams, args, windows, step);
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

}  // namespace gpuops::bags
