// For a k that no block can hold. A block owns a tile of a slice. Histograms find the k-th key a
// digit at a time, the tiles count their keys up to it, and then write them in order.

#include <cub/block/block_scan.cuh>

#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/select/histogram.cuh"
#include "kernels/select/slice.cuh"
#include "kernels/select/stages.cuh"

namespace gpuops::select {
namespace {

constexpr int kDigits = 1 << kDigitBits;

// What some passes have found: of the ranks that begin with `prefix`, the first `wanted` are taken.
struct Cut {
  uint64_t prefix;
  uint32_t wanted;
};

// How many ranks are below the k-th, in the low half, and how many equal it, in the high half.
using Counts = uint64_t;
constexpr Counts kOneEqual = Counts{1} << 32;
static_assert(sizeof(Cut) == kCutBytes && sizeof(Counts) == kCountsBytes);

template <typename Bits>
struct Digits : Call<Bits> {
  using Rank = RankOf<Bits>;

  TopKPlan::Radix plan;
  uint32_t* histograms;
  Cut* cuts;
  Counts* counts;  // of each tile

  __device__ uint32_t slice() const { return blockIdx.x / plan.tiles; }
  __device__ uint32_t tile() const { return blockIdx.x % plan.tiles; }
  __device__ int64_t slot_of(int pass) const { return int64_t{slice()} * plan.passes + pass; }

  // The low bits of a rank that this many passes have not seen.
  __device__ static int unseen(int passes) {
    return 8 * sizeof(Rank) - min(passes * kDigitBits, 8 * static_cast<int>(sizeof(Bits)));
  }

  // Every block works out the last pass's digit for itself, which saves a launch.
  __device__ Cut cut_after(int passes) const {
    if (passes == 0) return {0, this->k};
    const int64_t last = slot_of(passes - 1);
    const Cut earlier = passes > 1 ? cuts[last - 1] : Cut{0, this->k};
    const auto* bins = reinterpret_cast<const OwnBins*>(histograms + last * kDigits);
    const Bin bin = find_bin(bins[threadIdx.x], earlier.wanted);
    const Cut cut{earlier.prefix | uint64_t{bin.number} << unseen(passes),
                  earlier.wanted - bin.before};
    if (tile() == 0 && threadIdx.x == 0) cuts[last] = cut;
    return cut;
  }

  // All threads call `visit(each)` equally often, and in order. `each(see)` then calls
  // see(rank, key, position) for one vector's keys.
  template <typename Visit>
  __device__ __forceinline__ void for_each_vector(const Visit& visit) const {
    const Slice<Bits> keys(*this, slice());
    const uint32_t end = min((tile() + 1) * plan.tile_vectors, keys.vectors());
#pragma unroll 1
    for (uint32_t first = tile() * plan.tile_vectors; first < end; first += 2 * kRadixThreads) {
      const uint32_t numbers[] = {first + threadIdx.x, first + kRadixThreads + threadIdx.x};
      typename Slice<Bits>::Keys loaded[2];
      keys.load(numbers, loaded);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (first + i * kRadixThreads >= end) break;
        const auto vector = loaded[i].unpack();
        visit([&](const auto& see) {
#pragma unroll
          for (int j = 0; j < keys.kVector; ++j) {
            const uint32_t spot = numbers[i] * keys.kVector + j;
            if (keys.has(spot))
              see(this->order.rank_of(vector[j]), vector[j], keys.position_of(spot));
          }
        });
      }
    }
  }
};

template <typename Rank>
__device__ Counts counts_of(Rank rank, const Cut& cut) {
  const auto last = static_cast<Rank>(cut.prefix);
  return rank == last ? kOneEqual : rank < last;
}

template <typename Bits>
__global__ void __launch_bounds__(kRadixThreads)
    histogram_kernel(const __grid_constant__ Digits<Bits> digits, int pass) {
  using Rank = RankOf<Bits>;
  __shared__ __align__(16) uint32_t bins[kDigits];
  let_next_kernel_start();
  reinterpret_cast<OwnBins*>(bins)[threadIdx.x] = {};
  wait_for_previous_kernel();
  const auto prefix = static_cast<Rank>(digits.cut_after(pass).prefix);
  const int shift = digits.unseen(pass + 1);
  const uint32_t count = 1U << (digits.unseen(pass) - shift);
  __syncthreads();
  digits.for_each_vector([&](const auto& each) {
    each([&](Rank rank, Bits, uint32_t) {
      if (const Rank digit = (rank ^ prefix) >> shift; digit < count) atomicAdd(bins + digit, 1);
    });
  });
  __syncthreads();
  for (int digit = threadIdx.x; digit < kDigits; digit += kRadixThreads) {
    if (bins[digit])
      atomicAdd(digits.histograms + digits.slot_of(pass) * kDigits + digit, bins[digit]);
  }
}

using Scan = cub::BlockScan<Counts, kRadixThreads, cub::BLOCK_SCAN_WARP_SCANS>;

template <typename Bits>
__global__ void __launch_bounds__(kRadixThreads)
    count_kernel(const __grid_constant__ Digits<Bits> digits) {
  __shared__ Scan::TempStorage storage;
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Cut cut = digits.cut_after(digits.plan.passes);
  if (digits.tile() + 1 == digits.plan.tiles) return;  // No tile comes after it.
  Counts own = 0;
  digits.for_each_vector([&](const auto& each) {
    each([&](auto rank, Bits, uint32_t) { own += counts_of(rank, cut); });
  });
  Counts total;
  Scan(storage).ExclusiveSum(own, own, total);
  if (threadIdx.x == 0) digits.counts[blockIdx.x] = total;
}

template <typename Bits>
__global__ void __launch_bounds__(kRadixThreads)
    write_kernel(const __grid_constant__ Digits<Bits> digits) {
  __shared__ Scan::TempStorage storage;
  wait_for_previous_kernel();
  const Cut cut = digits.cuts[digits.slot_of(digits.plan.passes - 1)];
  const int64_t start = digits.result_start(digits.slice());
  Counts earlier = 0;
  // Returns the counts of all that comes before this thread's own.
  const auto advance = [&](Counts own) {
    Counts total;
    Scan(storage).ExclusiveSum(own, own, total);
    __syncthreads();
    earlier += total;
    return earlier - total + own;
  };
  Counts of_tiles = 0;
  for (uint32_t back = threadIdx.x + 1; back <= digits.tile(); back += kRadixThreads) {
    of_tiles += digits.counts[blockIdx.x - back];
  }
  advance(of_tiles);

  digits.for_each_vector([&](const auto& each) {
    Counts own = 0;
    each([&](auto rank, Bits, uint32_t) { own += counts_of(rank, cut); });
    Counts before = advance(own);
    if (own == 0) return;
    each([&](auto rank, Bits key, uint32_t position) {
      const Counts kind = counts_of(rank, cut);
      const uint32_t equal = before / kOneEqual;
      if (kind == 1 || (kind == kOneEqual && equal < cut.wanted)) {
        digits.write(start, static_cast<uint32_t>(before) + min(equal, cut.wanted), key, position);
      }
      before += kind;
    });
  });
}

}  // namespace

void select_by_digits(const TopKPlan& plan, const TopK& problem, void* workspace,
                      cudaStream_t stream) {
  check_cuda(cudaMemsetAsync(workspace, 0, plan.radix.cuts_offset, stream));
  dispatch_bits(size_of(problem.dtype), [&]<typename Bits>() {
    const Digits<Bits> digits{Call<Bits>(problem), plan.radix, static_cast<uint32_t*>(workspace),
                              buffer_at<Cut>(workspace, plan.radix.cuts_offset),
                              buffer_at<Counts>(workspace, plan.radix.counts_offset)};
    LaunchShape shape{plan.blocks, kRadixThreads};
    for (int pass = 0; pass < plan.radix.passes; ++pass, shape.start = Start::kEarly) {
      launch(histogram_kernel<Bits>, shape, stream, digits, pass);
    }
    launch(count_kernel<Bits>, shape, stream, digits);
    launch(write_kernel<Bits>, shape, stream, digits);
  });
}

}  // namespace gpuops::select
