// A stable radix sort of entries by row, in two launches. Up to a few million ids a sort costs
// latency and not bandwidth, so this one has few, wide passes.
//
// The list is cut into spans, and a thread owns one digit value. A pass has two phases: every
// span's digits are counted, and then every span works out from all the counts where its entries go
// and moves them there tile by tile. The first launch counts for the first pass. In the second,
// blocks draw the remaining tasks from a queue, so it finishes however few of them the GPU has room
// for. It moves nothing if the first finds the ids sorted.

#include <cub/block/block_scan.cuh>

#include "kernels/common/launch.cuh"
#include "kernels/common/phase_queue.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/stages.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

constexpr int kWarps = kRadixThreads / kWarpSize;
constexpr int kTile = kRadixThreads * kRadixItems;
constexpr int kMaxDigits = 1 << kRadixMaxDigitBits;
static_assert(kMaxDigits == kRadixThreads, "a thread owns a digit value");
static_assert(kRadixMaxSpan <= UINT16_MAX, "a span's counts are 16-bit");

using BlockScan = cub::BlockScan<uint32_t, kRadixThreads, cub::BLOCK_SCAN_WARP_SCANS>;

struct Shared {
  union {
    uint16_t warp_counts[kWarps][kMaxDigits];
    Entry staged[kTile];
    struct {
      uint32_t in_earlier_spans[4][kMaxDigits / 4];
      uint32_t in_later_spans[4][kMaxDigits / 4];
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

struct RadixSpan {
  uint32_t number;
  uint32_t begin;
  uint32_t end;

  __device__ RadixSpan(const SortPlan& plan, uint32_t number, uint32_t size)
      : number(number), begin(number * plan.span), end(min(begin + plan.span, size)) {}
};

// Counts the span's digits. `load_rows(first, rows)` reads one thread's rows of a tile.
template <typename LoadRows>
__device__ void count_digits(uint32_t* counts, RadixSpan span, Digit digit, uint16_t* span_counts,
                             const LoadRows& load_rows) {
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (uint32_t first = span.begin + threadIdx.x; first < span.end; first += kTile) {
    uint32_t rows[kRadixItems];
    load_rows(first, rows);
#pragma unroll
    for (int i = 0; i < kRadixItems; ++i) {
      if (first + i * kRadixThreads < span.end) atomicAdd(&counts[digit.of(rows[i])], 1);
    }
  }
  __syncthreads();
  if (threadIdx.x < digit.values) {
    span_counts[span.number * digit.values + threadIdx.x] = counts[threadIdx.x];
  }
}

// The place in the list of the span's first entry with the thread's digit value. To read every
// span's counts quickly, threads take four digit values each and share out the spans.
__device__ uint32_t first_destination(Shared& shared, const uint16_t* span_counts, RadixSpan span,
                                      Digit digit) {
  uint32_t& earlier = shared.census.in_earlier_spans[threadIdx.x % 4][threadIdx.x / 4];
  uint32_t& later = shared.census.in_later_spans[threadIdx.x % 4][threadIdx.x / 4];
  earlier = later = 0;
  __syncthreads();

  const uint32_t quads = digit.values / 4;
  const uint32_t quad = threadIdx.x % quads;
  const uint32_t first_span = threadIdx.x / quads;
  const uint32_t span_step = kRadixThreads / quads;
  uint32_t sums[2][4] = {};
  constexpr int kBatch = 8;
  for (uint32_t base = first_span; base < gridDim.x; base += kBatch * span_step) {
    ushort4 counts[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t other = base + i * span_step;
      const auto* all = reinterpret_cast<const uint2*>(span_counts);
      const uint2 words = other < gridDim.x ? __ldcg(all + other * quads + quad) : uint2{};
      memcpy(&counts[i], &words, sizeof(words));
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const uint32_t four[4] = {counts[i].x, counts[i].y, counts[i].z, counts[i].w};
      const bool is_earlier = base + i * span_step < span.number;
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
  if (first_span < gridDim.x) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      atomicAdd(&shared.census.in_earlier_spans[k][quad], sums[0][k]);
      atomicAdd(&shared.census.in_later_spans[k][quad], sums[1][k]);
    }
  }
  __syncthreads();

  const uint32_t in_earlier_spans = earlier;
  uint32_t with_smaller_digits;
  BlockScan(shared.scan).ExclusiveSum(in_earlier_spans + later, with_smaller_digits);
  __syncthreads();
  return with_smaller_digits + in_earlier_spans;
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

// One thread's entries of a tile. Each warp has a contiguous part, which keeps the sort stable.
struct TileEntries {
  Entry entries[kRadixItems];
  int size;

  __device__ TileEntries(const Entry* list, uint32_t begin, RadixSpan span)
      : size(min(span.end - begin, kTile)) {
    const int warp_size = items() * kWarpSize;
    const int warp_begin = threadIdx.x / kWarpSize * warp_size;
    const int warp_end = min(warp_begin + warp_size, size);
#pragma unroll
    for (int i = 0; i < kRadixItems; ++i) {
      const int at = warp_begin + i * kWarpSize + threadIdx.x % kWarpSize;
      // Filler has the last digit and the last places, and is never written out. Another block may
      // have written an entry during this launch, so it must not come from L1.
      const uint2 words =
          at < warp_end ? __ldcg(reinterpret_cast<const uint2*>(list + begin + at)) : uint2{0, ~0U};
      entries[i] = {words.x, words.y};
    }
  }

  __device__ int items() const { return (size + kRadixThreads - 1) / kRadixThreads; }
};

// Sorts one tile by digit in shared memory, so that it leaves in runs of adjacent addresses.
// Advances `destination`.
__device__ void scatter_tile(Shared& shared, const TileEntries& tile, Entry* list, Digit digit,
                             uint32_t& destination) {
  const int lane = threadIdx.x % kWarpSize;
  const int warp = threadIdx.x / kWarpSize;
  const auto& [entries, size] = tile;
  const int items = tile.items();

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

// What the passes hand to each other.
struct Buffers {
  Entry* first_list;
  Entry* second_list;
  uint16_t* span_counts;
  bool* span_descends;  // whether a row in it is below the one before
  PhaseQueue queue;
};

// Stops at the first tile that shows it, so unsorted ids pay for only one.
__device__ bool descends(const Entry* list, const Ids& ids, RadixSpan span) {
  for (uint32_t first = span.begin; first < span.end; first += kRadixThreads) {
    const uint32_t at = first + threadIdx.x;
    bool is_descent = false;
    if (at > 0 && at < span.end) {
      is_descent =
          list[at].row < (at > span.begin ? list[at - 1].row : ids.row_of(ids.values[at - 1]));
    }
    if (__syncthreads_or(is_descent)) return true;
  }
  return false;
}

// Makes the entries from the ids, and counts their first digits.
__global__ void __launch_bounds__(kRadixThreads)
    first_count_kernel(const SortPlan plan, const __grid_constant__ Ids ids,
                       const Buffers buffers) {
  __shared__ uint32_t counts[kMaxDigits];
  let_next_kernel_start();
  if (blockIdx.x == 0 && threadIdx.x == 0) buffers.queue.reset();
  const RadixSpan span(plan, blockIdx.x, ids.count);
  count_digits(counts, span, {0, 1U << plan.digit_bits}, buffers.span_counts,
               [&](uint32_t first, uint32_t (&rows)[kRadixItems]) {
                 read_rows(ids, first, kRadixThreads, span.end, rows);
#pragma unroll
                 for (int i = 0; i < kRadixItems; ++i) {
                   const uint32_t at = first + i * kRadixThreads;
                   if (at < span.end) buffers.first_list[at] = {at, rows[i]};
                 }
               });
  const bool span_descends = descends(buffers.first_list, ids, span);
  if (threadIdx.x == 0) buffers.span_descends[blockIdx.x] = span_descends;
}

// The even phases move entries, and the odd ones count for the next pass.
__global__ void __launch_bounds__(kRadixThreads)
    radix_passes_kernel(const SortPlan plan, uint32_t size, const Buffers buffers) {
  extern __shared__ uint4 shared_words[];
  Shared& shared = *reinterpret_cast<Shared*>(shared_words);
  let_next_kernel_start();
  wait_for_previous_kernel();

  if (!__syncthreads_or(threadIdx.x < gridDim.x && buffers.span_descends[threadIdx.x])) {
    if (plan.passes % 2 == 0) return;
    const RadixSpan span(plan, blockIdx.x, size);
#pragma unroll 4
    for (uint32_t at = span.begin + threadIdx.x; at < span.end; at += kRadixThreads) {
      buffers.second_list[at] = buffers.first_list[at];
    }
    return;
  }
  buffers.queue.run(2 * plan.passes - 1, [&](int phase, uint32_t task) {
    const int pass = (phase + 1) / 2;
    const Digit digit{pass * plan.digit_bits, 1U << plan.digit_bits};
    const RadixSpan span(plan, task, size);
    const Entry* source = pass % 2 == 0 ? buffers.first_list : buffers.second_list;
    if (phase % 2 == 1) {
      return count_digits(shared.counts, span, digit, buffers.span_counts,
                          [&](uint32_t first, uint32_t (&rows)[kRadixItems]) {
#pragma unroll
                            for (int i = 0; i < kRadixItems; ++i) {
                              const uint32_t at = first + i * kRadixThreads;
                              rows[i] = at < span.end ? __ldcg(&source[at].row) : 0;
                            }
                          });
    }
    Entry* target = pass % 2 == 0 ? buffers.second_list : buffers.first_list;
    uint32_t destination = 0;
    for (uint32_t at = span.begin; at < span.end; at += kTile) {
      const TileEntries tile(source, at, span);  // in flight while the counts are read
      if (at == span.begin) {
        destination = first_destination(shared, buffers.span_counts, span, digit);
      }
      scatter_tile(shared, tile, target, digit, destination);
    }
  });
}

}  // namespace

Entry* grid_radix_sort(const SortPlan& plan, const Ids& ids, void* workspace, cudaStream_t stream) {
  const Buffers buffers{.first_list = buffer_at<Entry>(workspace, plan.entries_offset),
                        .second_list = buffer_at<Entry>(workspace, plan.spare_entries_offset),
                        .span_counts = buffer_at<uint16_t>(workspace, plan.scratch_offset),
                        .span_descends = buffer_at<bool>(workspace, plan.descents_offset),
                        .queue = {buffer_at<uint64_t>(workspace, plan.queue_offset)}};
  launch(first_count_kernel, {plan.blocks, kRadixThreads}, stream, plan, ids, buffers);
  launch(radix_passes_kernel, {plan.blocks, kRadixThreads, sizeof(Shared), Start::kEarly}, stream,
         plan, ids.count, buffers);
  return plan.passes % 2 == 0 ? buffers.first_list : buffers.second_list;
}

}  // namespace gpuops::segments
