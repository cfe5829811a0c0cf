// A block selects for one slice. A long slice is cut into chunks, and its best k items lie in the k
// chunks with the best maxima. So it is read once, at the speed of a maximum whatever its keys, and
// the selection sees only the maxima and those chunks.

#include "kernels/common/launch.cuh"
#include "kernels/common/sort_items.cuh"
#include "kernels/select/keep_best.cuh"
#include "kernels/select/slice.cuh"
#include "kernels/select/stages.cuh"

namespace gpuops::select {
namespace {

// A warp's task is one batch of loads, or one chunk if that is longer.
template <typename Bits>
__device__ __forceinline__ void find_maxima(const Slice<Bits>& slice, uint32_t task,
                                            uint32_t chunk_vectors, RankOf<Bits>* maxima) {
  using Rank = RankOf<Bits>;
  constexpr uint32_t kBatch = kLoadsInFlight * kWarpSize;
  const uint32_t lane = threadIdx.x % kWarpSize;
  const uint32_t length = max(chunk_vectors, kBatch);
  const uint32_t within = chunk_vectors - 1;
  const int shift = __popc(within);
  const uint32_t vectors = slice.vectors();
  Rank best = kWorst<Rank>;
#pragma unroll 1
  for (uint32_t first = task * length; first < (task + 1) * length; first += kBatch) {
    uint32_t numbers[kLoadsInFlight];
    typename Slice<Bits>::Keys loaded[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) numbers[i] = first + i * kWarpSize + lane;
    slice.load(numbers, loaded);
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (numbers[i] < vectors) best = min(best, slice.best_rank(loaded[i]));
      if ((first + (i + 1) * kWarpSize) & within) continue;
      best = team_min(best, chunk_vectors);
      if ((lane & within) == 0 && (numbers[i] & ~within) < vectors)
        maxima[numbers[i] >> shift] = best;
      best = kWorst<Rank>;
    }
  }
}

template <typename Bits>
__global__ void __launch_bounds__(kMaximaThreads)
    maxima_kernel(const __grid_constant__ Call<Bits> call, const TopKPlan::Maxima plan,
                  RankOf<Bits>* maxima) {
  let_next_kernel_start();
  const int64_t task = (int64_t{blockIdx.x} * kMaximaThreads + threadIdx.x) / kWarpSize;
  const int64_t slice = divide<int64_t>(task, plan.tasks);
  if (slice >= call.slices) return;
  find_maxima(Slice<Bits>(call, slice), task - slice * plan.tasks, plan.chunk_vectors,
              maxima + slice * plan.chunks);
}

// Visits the items of `count` vectors, where `number_of(i)` is the i-th.
template <typename Bits, typename NumberOf, typename Visit>
__device__ __forceinline__ void visit_vectors(const Call<Bits>& call, const Slice<Bits>& slice,
                                              uint32_t count, const NumberOf& number_of,
                                              ItemOf<RankOf<Bits>> bound, const Visit& visit) {
  constexpr int kVector = Slice<Bits>::kVector;
  constexpr int kBatch = 2;
#pragma unroll 1
  for (uint32_t first = threadIdx.x; first < count; first += kBatch * blockDim.x) {
    uint32_t numbers[kBatch];
    typename Slice<Bits>::Keys loaded[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t at = first + i * blockDim.x;
      numbers[i] = at < count ? number_of(at) : slice.vectors();
    }
    slice.load(numbers, loaded);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t spot = numbers[i] * kVector;
      if (numbers[i] >= slice.vectors() || item_of(slice.best_rank(loaded[i]), spot) > bound)
        continue;
      const auto keys = loaded[i].unpack();
#pragma unroll
      for (int j = 0; j < kVector; ++j) {
        if (slice.has(spot + j)) visit(item_of(call.order.rank_of(keys[j]), spot + j));
      }
    }
  }
}

// `spread_maxima` is null unless maxima_kernel ran before.
template <typename Bits>
__global__ void __launch_bounds__(kMaxBlockThreads)
    select_kernel(const __grid_constant__ Call<Bits> call, const TopKPlan::Maxima plan,
                  uint32_t room, const RankOf<Bits>* spread_maxima) {
  using Rank = RankOf<Bits>;
  using Item = ItemOf<Rank>;
  constexpr int kVector = Slice<Bits>::kVector;
  extern __shared__ __align__(16) uint32_t bins[];
  Item* chunks = reinterpret_cast<Item*>(bins + blockDim.x * kBinsPerThread);
  Item* best = chunks + room;
  const Slice<Bits> slice(call, blockIdx.x);
  const int shift = __ffs(plan.chunk_vectors) - 1;

  uint32_t vectors = slice.vectors();
  Item bound = item_of(kWorst<Rank>, kWorst<uint32_t>);
  if (plan.chunks > 0) {
    Rank* own_maxima = reinterpret_cast<Rank*>(best + room);
    const Rank* maxima = own_maxima;
    if (spread_maxima) {
      maxima = spread_maxima + int64_t{blockIdx.x} * plan.chunks;
      wait_for_previous_kernel();
    } else {
      for (uint32_t task = threadIdx.x / kWarpSize; task < plan.tasks;
           task += blockDim.x / kWarpSize) {
        find_maxima(slice, task, plan.chunk_vectors, own_maxima);
      }
    }
    const uint32_t count = (vectors + plan.chunk_vectors - 1) >> shift;
    const auto each_maximum = [&](Item, const auto& visit) {
#pragma unroll 4
      for (uint32_t chunk = threadIdx.x; chunk < count; chunk += blockDim.x) {
        visit(item_of(maxima[chunk], (chunk << shift) * kVector));
      }
    };
    const Kept<Item> kept =
        keep_best(each_maximum, call.k, bound, count <= room, chunks, room, bins);
    vectors = kept.count << shift;
    // Each of those chunks has an item within this.
    bound = kept.bound | (plan.chunk_vectors * kVector - 1);
  }

  const auto number_of = [&](uint32_t i) {
    if (plan.chunks == 0) return i;
    return static_cast<uint32_t>(chunks[i >> shift]) / kVector + (i & (plan.chunk_vectors - 1));
  };
  const auto each_item = [&](Item within, const auto& visit) {
    visit_vectors(call, slice, vectors, number_of, within, visit);
  };
  const Kept<Item> kept = keep_best(each_item, call.k, bound, plan.chunks > 0, best, room, bins);
  const Item* sorted = sort_items(best, chunks, kept.count, threadIdx.x, blockDim.x);
  const int64_t start = call.result_start(blockIdx.x);
  for (uint32_t place = threadIdx.x; place < call.k; place += blockDim.x) {
    const uint32_t position = slice.position_of(sorted[place]);
    call.write(start, place, slice.key_at(position), position);
  }
}

}  // namespace

void select_in_blocks(const TopKPlan& plan, const TopK& problem, void* workspace,
                      cudaStream_t stream) {
  dispatch_bits(size_of(problem.dtype), [&]<typename Bits>() {
    const Call<Bits> call(problem);
    const bool is_spread = plan.strategy == Strategy::kSpreadMaxima;
    auto* maxima = is_spread ? static_cast<RankOf<Bits>*>(workspace) : nullptr;
    if (is_spread) {
      launch(maxima_kernel<Bits>, {plan.maxima.blocks, kMaximaThreads}, stream, call, plan.maxima,
             maxima);
    }
    const Keeper& keeper = plan.keeper;
    launch(select_kernel<Bits>,
           {plan.blocks, dim3(keeper.threads), static_cast<size_t>(keeper.shared_bytes),
            is_spread ? Start::kEarly : Start::kInOrder},
           stream, call, plan.maxima, keeper.room, maxima);
  });
}

}  // namespace gpuops::select
