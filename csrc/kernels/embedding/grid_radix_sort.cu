// A stable radix sort of entries by row, with all its passes in one cooperative launch. Up to a few
// million ids a sort costs latency and not bandwidth, so this one has few, wide passes.
//
// A block owns one span of the list, a thread one digit value. In each pass the blocks count their
// digits, work out from all the counts where their entries go, and move them there tile by tile.

#include <cooperative_groups.h>

#include <cub/block/block_scan.cuh>

#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/embedding/read_ids.cuh"
#include "kernels/embedding/stages.cuh"
#include "kernels/embedding/tuning.h"

namespace gpuops::embedding {
namespace {

constexpr int kWarps = kRadixThreads / kWarpSize;
constexpr int kTile = kRadixThreads * kRadixItems;
constexpr int kMaxDigits = 1 << kRadixMaxDigitBits;
static_assert(kMaxDigits == kRadixThreads, "a thread owns a digit value");
static_assert(kRadixMaxSpan <= UINT16_MAX, "a block's counts are 16-bit");

using BlockScan = cub::BlockScan<uint32_t, kRadixThreads, cub::BLOCK_SCAN_WARP_SCANS>;

struct Shared {
  union {
    uint16_t warp_counts[kWarps][kMaxDigits];
    Entry staged[kTile];
    struct {
      uint32_t in_earlier_blocks[4][kMaxDigits / 4];
      uint32_t in_later_blocks[4][kMaxDigits / 4];
    } census;
  };
  uint32_t counts[kMaxDigits];
  uint32_t tile_starts[kMaxDigits];
  uint32_t displacements[kMaxDigits];  // from a place in the staged tile to one in the list
  BlockScan::TempStorage scan;
};

struct Digit {
  int shift;
  uint32_t values;

  __device__ uint32_t of(uint32_t row) const { return (row >> shift) & (values - 1); }
};

struct Span {
  uint32_t begin;
  uint32_t end;
};

// Another block wrote the entry during this launch, so it must not come from L1.
__device__ Entry load_entry(const Entry* entry) {
  const uint2 words = __ldcg(reinterpret_cast<const uint2*>(entry));
  return {words.x, words.y};
}

// Counts the span's digits. In the first pass, it also makes the span's entries from the ids.
__device__ uint32_t count_digits(Shared& shared, const Ids& ids, Entry* entries, Span span,
                                 Digit digit) {
  shared.counts[threadIdx.x] = 0;
  __syncthreads();
  const bool first_pass = digit.shift == 0;
  for (uint32_t first = span.begin + threadIdx.x; first < span.end; first += kTile) {
    uint32_t rows[kRadixItems];
    if (first_pass) {
      read_rows(ids, first, kRadixThreads, span.end, rows);
    } else {
#pragma unroll
      for (int i = 0; i < kRadixItems; ++i) {
        const uint32_t at = first + i * kRadixThreads;
        rows[i] = at < span.end ? __ldcg(&entries[at].row) : 0;
      }
    }
#pragma unroll
    for (int i = 0; i < kRadixItems; ++i) {
      const uint32_t at = first + i * kRadixThreads;
      if (at >= span.end) break;
      if (first_pass) entries[at] = {at, rows[i]};
      atomicAdd(&shared.counts[digit.of(rows[i])], 1);
    }
  }
  __syncthreads();
  return shared.counts[threadIdx.x];
}

// The place in the list of this block's first entry with the thread's digit value. To read every
// block's counts quickly, threads take four digit values each and share out the blocks.
__device__ uint32_t first_destination(Shared& shared, const uint16_t* block_counts, Digit digit) {
  uint32_t& earlier = shared.census.in_earlier_blocks[threadIdx.x % 4][threadIdx.x / 4];
  uint32_t& later = shared.census.in_later_blocks[threadIdx.x % 4][threadIdx.x / 4];
  earlier = later = 0;
  __syncthreads();

  const uint32_t quads = digit.values / 4;
  const uint32_t quad = threadIdx.x % quads;
  const uint32_t first_block = threadIdx.x / quads;
  const uint32_t block_step = kRadixThreads / quads;
  uint32_t sums[2][4] = {};
  constexpr int kBatch = 8;
  for (uint32_t base = first_block; base < gridDim.x; base += kBatch * block_step) {
    ushort4 counts[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t block = base + i * block_step;
      const auto* all = reinterpret_cast<const uint2*>(block_counts);
      const uint2 words = block < gridDim.x ? __ldcg(all + block * quads + quad) : uint2{};
      memcpy(&counts[i], &words, sizeof(words));
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t four[4] = {counts[i].x, counts[i].y, counts[i].z, counts[i].w};
      const bool is_earlier = base + i * block_step < blockIdx.x;
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (is_earlier) {
          sums[0][k] += four[k];
        } else {
          sums[1][k] += four[k];
        }
      }
    }
  }
  if (first_block < gridDim.x) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      atomicAdd(&shared.census.in_earlier_blocks[k][quad], sums[0][k]);
      atomicAdd(&shared.census.in_later_blocks[k][quad], sums[1][k]);
    }
  }
  __syncthreads();

  const uint32_t in_earlier_blocks = earlier;
  uint32_t with_smaller_digits;
  BlockScan(shared.scan).ExclusiveSum(in_earlier_blocks + later, with_smaller_digits);
  __syncthreads();
  return with_smaller_digits + in_earlier_blocks;
}

// The lanes that hold the same digit. One ballot a bit beats match.any, which takes a step for
// each distinct value. From C++, the compiler spends twice the instructions on a bit.
__device__ uint32_t lanes_with(uint32_t value) {
  uint32_t lanes = ~0U;
#pragma unroll
  for (int bit = 0; bit < kRadixMaxDigitBits; ++bit) {
    asm volatile(
        "{ .reg .pred is_set; .reg .b32 set_lanes;"
        "  setp.ne.u32 is_set, %1, 0;"
        "  vote.sync.ballot.b32 set_lanes, is_set, 0xffffffff;"
        "  @is_set and.b32 %0, %0, set_lanes;"
        "  @!is_set lop3.b32 %0, %0, set_lanes, 0, 0x30; }"  // a & ~b
        : "+r"(lanes)
        : "r"(value & (1U << bit)));
  }
  return lanes;
}

// Sorts one tile by digit in shared memory, so that it leaves in runs of adjacent addresses.
// Each warp ranks a contiguous part, which keeps the sort stable. Advances `destination`.
__device__ void scatter_tile(Shared& shared, const Entry* tile, int size, Entry* list, Digit digit,
                             uint32_t& destination) {
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const int items = (size + kRadixThreads - 1) / kRadixThreads;

  Entry entries[kRadixItems];
#pragma unroll
  for (int i = 0; i < kRadixItems; ++i) {
    const int at = (warp * items + i) * kWarpSize + lane;
    // Filler has the last digit and the last places, and is never written out.
    entries[i] = i < items && at < size ? load_entry(tile + at) : Entry{0, ~0U};
  }

  uint16_t* warp_counts = shared.warp_counts[warp];
  for (uint32_t pair = lane; pair < digit.values / 2; pair += kWarpSize) {
    reinterpret_cast<uint32_t*>(warp_counts)[pair] = 0;
  }
  uint32_t places[kRadixItems];
#pragma unroll
  for (int i = 0; i < kRadixItems; ++i) {
    if (i >= items) break;
    const uint32_t value = digit.of(entries[i].row);
    const uint32_t peers = lanes_with(value);
    __syncwarp();
    places[i] = warp_counts[value] + __popc(peers & ((1U << lane) - 1));
    __syncwarp();
    if (peers >> lane == 1) warp_counts[value] = places[i] + 1;  // the last of the peers
  }
  __syncthreads();

  uint32_t count = 0;
  if (threadIdx.x < digit.values) {
#pragma unroll
    for (int other = 0; other < kWarps; ++other) {
      const uint32_t in_warp = shared.warp_counts[other][threadIdx.x];
      shared.warp_counts[other][threadIdx.x] = count;
      count += in_warp;
    }
  }
  uint32_t start;
  BlockScan(shared.scan).ExclusiveSum(count, start);
  shared.tile_starts[threadIdx.x] = start;
  shared.displacements[threadIdx.x] = destination - start;
  destination += count;
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kRadixItems; ++i) {
    if (i >= items) break;
    const uint32_t value = digit.of(entries[i].row);
    places[i] += shared.tile_starts[value] + warp_counts[value];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kRadixItems; ++i) {
    if (i < items) shared.staged[places[i]] = entries[i];
  }
  __syncthreads();
  for (int at = threadIdx.x; at < size; at += kRadixThreads) {
    const Entry entry = shared.staged[at];
    list[shared.displacements[digit.of(entry.row)] + at] = entry;
  }
  __syncthreads();
}

__global__ void __launch_bounds__(kRadixThreads)
    grid_radix_sort_kernel(const SortPlan plan, const __grid_constant__ Ids ids, Entry* source,
                           Entry* target, uint16_t* block_counts) {
  extern __shared__ uint4 shared_words[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_words);
  let_next_kernel_start();
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  const uint32_t begin = blockIdx.x * plan.span;
  const Span span{begin, min(begin + plan.span, ids.count)};

  for (int pass = 0; pass < plan.passes; ++pass) {
    if (pass > 0) grid.sync();
    const Digit digit{pass * plan.digit_bits, 1U << plan.digit_bits};
    const uint32_t count = count_digits(shared, ids, source, span, digit);
    if (threadIdx.x < digit.values) block_counts[blockIdx.x * digit.values + threadIdx.x] = count;
    grid.sync();

    uint32_t destination = first_destination(shared, block_counts, digit);
    for (uint32_t at = span.begin; at < span.end; at += kTile) {
      scatter_tile(shared, source + at, min(span.end - at, kTile), target, digit, destination);
    }
    Entry* const drained = source;
    source = target;
    target = drained;
  }
}

}  // namespace

Entry* grid_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream) {
  Entry* first = buffer_at<Entry>(workspace, plan.entries_offset);
  Entry* second = buffer_at<Entry>(workspace, plan.spare_entries_offset);
  launch(grid_radix_sort_kernel, {plan.blocks, kRadixThreads, sizeof(Shared), Start::kCooperative},
         stream, plan, ids, first, second, buffer_at<uint16_t>(workspace, plan.scratch_offset));
  return plan.passes % 2 == 0 ? first : second;
}

}  // namespace gpuops::embedding
