// A stable sort of rows of up to 20 bits, in which no block waits for another.
//
// A bucket is a range of rows with the same high bits. First each tile of the ids is sorted by
// bucket where it lies. Then a block collects one bucket's stretch of every tile, and sorts that by
// the low bits. A bucket too large for one block is cut into chunks, which a last kernel joins.
// If the first step finds the ids sorted, it lists them and the others have nothing to move.

#include "kernels/common/launch.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/segments/group/tile_sort.cuh"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/stages.cuh"

namespace gpuops::segments {
namespace {

// The part of a bucket that one block sorts. The grid begins with room for all the later chunks
// that there can be, and ends with each bucket's first.
struct Chunk {
  uint32_t bucket;
  uint32_t number;
  uint32_t bucket_begin;  // in the sorted list
  uint32_t bucket_size;   // 0 for a block that has no chunk

  __device__ uint32_t chunks() const {
    return max((bucket_size + kBucketTile - 1) / kBucketTile, 1U);
  }
  __device__ uint32_t share() const { return (bucket_size + chunks() - 1) / chunks(); }
  __device__ uint32_t begin() const { return number * share(); }  // in the bucket
  __device__ uint32_t size() const { return min(share(), bucket_size - begin()); }
};
static_assert(sizeof(Chunk) == kBucketChunkBytes);

struct Totals {
  uint32_t bucket_sizes[kMaxBuckets];
  uint32_t second_chunks[kMaxBuckets];  // the block of each, for the buckets that were cut
  uint32_t needs_sorting;
};
static_assert(sizeof(Totals) == kBucketTotalsBytes);

struct BucketBuffers {
  Totals* totals;
  uint32_t* words;        // each id's position, and below it the low bits of its row
  uint16_t* tile_starts;  // for each tile, of each bucket and of the end
  Chunk* chunks;
  Entry* chunk_entries;    // those of the buckets that were cut
  uint16_t* chunk_starts;  // for each such chunk, of each row and of the end
  Groups groups;           // its offsets are null if they are not wanted

  __device__ void set_offset(uint32_t row, uint32_t offset) const {
    if (groups.offsets && row <= groups.num_rows) groups.offsets[row] = offset;
  }
};

struct ChunkShared {
  union {
    SortedTile sorted;
    struct {
      uint32_t ends[kBucketMaxTiles];    // of each tile's stretch, in the bucket
      uint32_t shifts[kBucketMaxTiles];  // from a place in the bucket to one in `words`
    } stretches;
  };
  Chunk chunk;
  SortedTile::Scan::TempStorage scan;
};
static_assert(kBucketMaxTiles == 2 * kBucketThreads, "a thread owns two tiles");

__global__ void __launch_bounds__(kMaxBuckets) clear_totals_kernel(Totals* totals) {
  let_next_kernel_start();
  totals->bucket_sizes[threadIdx.x] = 0;
  if (threadIdx.x == 0) totals->needs_sorting = 0;
}

// As read_rows, in a third of its instructions where the ids lie evenly. Filler gets `filler`.
template <typename Id>
__device__ __forceinline__ void read_even_tile(const Ids& ids, uint32_t begin, int size,
                                               uint32_t filler, TileSort& sort) {
  const int64_t stride = ids.values.layout.dims[0].stride;
  const Id* values = static_cast<const Id*>(ids.values.data) + (begin + sort.index_of(0)) * stride;
  const int left = size - sort.index_of(0);
  Id loaded[kBucketItems];
  sort.for_each_item([&](int item) {
    loaded[item] = item * kWarpSize < left ? values[item * kWarpSize * stride] : 0;
  });
  bool all_in_table = true;
  sort.for_each_item([&](int item) {
    const bool in_table = static_cast<uint64_t>(int64_t{loaded[item]}) < ids.num_rows;
    all_in_table &= in_table;
    const uint32_t row = loaded[item];
    sort.keys[item] = item * kWarpSize >= left                        ? filler
                      : row == static_cast<uint32_t>(ids.padding_idx) ? ids.num_rows
                                                                      : row;
  });
  assert_in_table(all_in_table);
}

__device__ __forceinline__ void read_tile(const Ids& ids, uint32_t begin, int size, uint32_t filler,
                                          uint32_t* spare, TileSort& sort) {
  if (ids.values.layout.rank == 1 && !ids.is_shard) {
    return ids.values.dtype == Dtype::kInt64
               ? read_even_tile<int64_t>(ids, begin, size, filler, sort)
               : read_even_tile<int32_t>(ids, begin, size, filler, sort);
  }
#pragma unroll 1
  for (int first = threadIdx.x; first < size; first += TileSort::kBatch * kBucketThreads) {
    uint32_t rows[TileSort::kBatch];
    read_rows(ids, begin + first, kBucketThreads, begin + size, rows);
#pragma unroll
    for (int i = 0; i < TileSort::kBatch; ++i) spare[first + i * kBucketThreads] = rows[i];
  }
  __syncthreads();
  sort.for_each_item([&](int item) {
    sort.keys[item] = sort.index_of(item) < size ? spare[sort.index_of(item)] : filler;
  });
}

// A block owns a tile of the ids.
__global__ void __launch_bounds__(kBucketThreads, kBucketBlocksPerSm)
    sort_tiles_kernel(const BucketPlan plan, const __grid_constant__ Ids ids,
                      const BucketBuffers buffers) {
  __shared__ SortedTile tile;
  let_next_kernel_start();
  const uint32_t begin = blockIdx.x * plan.tile;
  const int size = min(ids.count - begin, plan.tile);
  const auto bucket_of = [&](uint32_t row) { return row >> plan.low_bits; };
  const auto word_of = [&](uint32_t row, int index) {
    return (begin + index) << plan.low_bits | (row & ((1U << plan.low_bits) - 1));
  };

  TileSort sort(size, plan.buckets);
  read_tile(ids, begin, size, (plan.buckets - 1) << plan.low_bits, tile.words, sort);
  bool needs_sorting = !sort.is_in_order(tile);
  if (needs_sorting) {
    sort.sort_into(tile, bucket_of,
                   [&](int item) { return word_of(sort.keys[item], sort.index_of(item)); });
  } else {
    needs_sorting =
        threadIdx.x == 0 && begin > 0 && ids.row_of(ids.values[begin - 1]) > sort.keys[0];
    for (int bucket = threadIdx.x; bucket <= plan.buckets; bucket += kBucketThreads) {
      tile.starts[bucket] =
          first_where(size, [&](int at) { return bucket_of(tile.words[at]) >= bucket; });
    }
    __syncthreads();
    for (int at = threadIdx.x; at < size; at += kBucketThreads) {
      buffers.groups.entries[begin + at] = {begin + at, tile.words[at]};
      tile.words[at] = word_of(tile.words[at], at);
    }
  }

#pragma unroll 4
  for (int at = threadIdx.x; at < size; at += kBucketThreads) {
    buffers.words[begin + at] = tile.words[at];
  }
  wait_for_previous_kernel();
  if (threadIdx.x == 0 && needs_sorting) buffers.totals->needs_sorting = 1;
  for (int bucket = threadIdx.x; bucket <= plan.buckets; bucket += kBucketThreads) {
    buffers.tile_starts[blockIdx.x * (plan.buckets + 1) + bucket] = tile.starts[bucket];
    const int count = bucket < plan.buckets ? tile.starts[bucket + 1] - tile.starts[bucket] : 0;
    if (count > 0) atomicAdd(&buffers.totals->bucket_sizes[bucket], count);
  }
}

// Deals out all the later chunks, and keeps this block's. Returns whether there is one.
__device__ bool find_later_chunk(ChunkShared& shared, Totals& totals) {
  uint32_t later[2];
  uint32_t before[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    later[i] = Chunk{.bucket_size = totals.bucket_sizes[2 * threadIdx.x + i]}.chunks() - 1;
  }
  SortedTile::Scan(shared.scan).ExclusiveSum(later, before);
  bool is_found = false;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if (blockIdx.x - before[i] >= later[i]) continue;
    is_found = true;
    shared.chunk = Chunk{2 * threadIdx.x + i, blockIdx.x - before[i] + 1};
    if (blockIdx.x == before[i]) totals.second_chunks[2 * threadIdx.x + i] = blockIdx.x;
  }
  return __syncthreads_or(is_found);
}

// Also completes the chunk: its bucket begins after all that lies before its stretches.
__device__ void find_stretches(ChunkShared& shared, const BucketPlan& plan,
                               const uint16_t* tile_starts) {
  uint32_t starts[2];
  uint32_t sizes[2];
  uint32_t before[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int tile = 2 * threadIdx.x + i;
    const uint16_t* start = tile_starts + tile * (plan.buckets + 1) + shared.chunk.bucket;
    starts[i] = tile < plan.tiles ? start[0] : 0;
    sizes[i] = tile < plan.tiles ? start[1] - starts[i] : 0;
  }
  const uint32_t in_lower_buckets = __reduce_add_sync(~0U, starts[0] + starts[1]);
  if (threadIdx.x % kWarpSize == 0) atomicAdd(&shared.chunk.bucket_begin, in_lower_buckets);
  SortedTile::Scan(shared.scan).ExclusiveSum(sizes, before);
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int tile = 2 * threadIdx.x + i;
    shared.stretches.ends[tile] = before[i] + sizes[i];
    shared.stretches.shifts[tile] = tile * plan.tile + starts[i] - before[i];
  }
  if (threadIdx.x == kBucketThreads - 1) shared.chunk.bucket_size = before[1] + sizes[1];
  __syncthreads();
}

__device__ __forceinline__ void collect_chunk(const ChunkShared& shared, const BucketPlan& plan,
                                              const uint32_t* words, uint32_t begin, int size,
                                              TileSort& sort) {
  const auto& [ends, shifts] = shared.stretches;
  const uint32_t first = begin + min(sort.index_of(0), size - 1);
  int tile = first_where(plan.tiles - 1, [&](int at) { return ends[at] > first; });
  uint32_t end = ends[tile];
  sort.for_each_item([&](int item) {
    const uint32_t place = begin + min(sort.index_of(item), size - 1);
#pragma unroll 1
    while (end <= place) end = ends[++tile];
    const uint32_t* word = words + (shifts[tile] + place);
    sort.keys[item] = sort.index_of(item) < size ? __ldcg(word) : ~0U;
  });
  __syncthreads();
}

// For ids that came sorted.
__device__ void search_offsets(const Groups& groups) {
  if (!groups.offsets) return;
  for (uint32_t row = blockIdx.x * kBucketThreads + threadIdx.x; row <= groups.num_rows;
       row += gridDim.x * kBucketThreads) {
    groups.offsets[row] =
        first_where(groups.count, [&](uint32_t at) { return groups.entries[at].row >= row; });
  }
}

// A block owns a chunk.
__global__ void __launch_bounds__(kBucketThreads, kBucketBlocksPerSm)
    sort_chunks_kernel(const BucketPlan plan, const BucketBuffers buffers) {
  __shared__ ChunkShared shared;
  const uint32_t later_chunks = plan.chunks - plan.buckets;
  let_next_kernel_start();
  if (threadIdx.x == 0) shared.chunk = Chunk{blockIdx.x - later_chunks};
  __syncthreads();
  wait_for_previous_kernel();

  if (threadIdx.x == 0) buffers.chunks[blockIdx.x].bucket_size = 0;
  if (!buffers.totals->needs_sorting) return search_offsets(buffers.groups);
  if (blockIdx.x < later_chunks && !find_later_chunk(shared, *buffers.totals)) return;
  find_stretches(shared, plan, buffers.tile_starts);
  const Chunk& chunk = shared.chunk;
  if (threadIdx.x == 0) buffers.chunks[blockIdx.x] = chunk;
  const uint32_t begin = chunk.begin();
  const uint32_t size = chunk.size();
  const uint32_t rows = 1U << plan.low_bits;
  TileSort sort(size, rows);
  collect_chunk(shared, plan, buffers.words, begin, size, sort);
  const auto low_bits_of = [&](uint32_t word) { return word & (rows - 1); };
  sort.sort_into(shared.sorted, low_bits_of, [&](int item) { return sort.keys[item]; });

  const bool is_whole = chunk.chunks() == 1;
  const uint32_t first_row = chunk.bucket << plan.low_bits;
  Entry* list =
      (is_whole ? buffers.groups.entries : buffers.chunk_entries) + chunk.bucket_begin + begin;
#pragma unroll 4
  for (uint32_t at = threadIdx.x; at < size; at += kBucketThreads) {
    const uint32_t word = shared.sorted.words[at];
    list[at] = {word >> plan.low_bits, first_row + low_bits_of(word)};
  }
  for (uint32_t row = threadIdx.x; row <= rows; row += kBucketThreads) {
    if (is_whole) {
      buffers.set_offset(first_row + row, chunk.bucket_begin + shared.sorted.starts[row]);
    } else {
      buffers.chunk_starts[blockIdx.x * (rows + 1) + row] = shared.sorted.starts[row];
    }
  }
}

// A block owns a chunk again, and moves each row's entries behind those of the earlier chunks.
__global__ void __launch_bounds__(kBucketThreads)
    join_chunks_kernel(const BucketPlan plan, const BucketBuffers buffers) {
  __shared__ uint32_t shifts[kMaxBuckets + 1];  // from a place in the chunk to one in the list
  let_next_kernel_start();
  wait_for_previous_kernel();
  const Chunk chunk = buffers.chunks[blockIdx.x];
  if (chunk.chunks() == 1) return;

  const uint32_t rows = 1U << plan.low_bits;
  const uint32_t first_block = plan.chunks - plan.buckets + chunk.bucket;
  const uint32_t second_block = buffers.totals->second_chunks[chunk.bucket];
  for (uint32_t row = threadIdx.x; row <= rows; row += kBucketThreads) {
    // An earlier chunk puts this row's entries ahead of ours too, and a later one only lower rows'.
    uint32_t shift = chunk.bucket_begin;
#pragma unroll 16
    for (uint32_t other = 0; other < chunk.chunks(); ++other) {
      const uint32_t block = other == 0 ? first_block : second_block + other - 1;
      shift += buffers.chunk_starts[block * (rows + 1) + min(row + (other < chunk.number), rows)];
    }
    if (chunk.number == 0) buffers.set_offset((chunk.bucket << plan.low_bits) + row, shift);
    shifts[row] = shift - buffers.chunk_starts[blockIdx.x * (rows + 1) + row];
  }
  const Entry* list = buffers.chunk_entries + chunk.bucket_begin + chunk.begin();
  const uint32_t size = chunk.size();
  Entry entries[kBucketItems];
#pragma unroll
  for (int i = 0; i < kBucketItems; ++i) {
    const uint32_t at = i * kBucketThreads + threadIdx.x;
    if (at < size) entries[i] = list[at];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kBucketItems; ++i) {
    const uint32_t at = i * kBucketThreads + threadIdx.x;
    if (at < size) buffers.groups.entries[shifts[entries[i].row & (rows - 1)] + at] = entries[i];
  }
}

}  // namespace

void bucket_sort(const BucketPlan& plan, const Ids& ids, Entry* entries, uint32_t* offsets,
                 void* workspace, cudaStream_t stream) {
  const BucketBuffers buffers{
      .totals = buffer_at<Totals>(workspace, plan.totals_offset),
      .words = buffer_at<uint32_t>(workspace, plan.words_offset),
      .tile_starts = buffer_at<uint16_t>(workspace, plan.tile_starts_offset),
      .chunks = buffer_at<Chunk>(workspace, plan.chunks_offset),
      .chunk_entries = buffer_at<Entry>(workspace, plan.chunk_entries_offset),
      .chunk_starts = buffer_at<uint16_t>(workspace, plan.chunk_starts_offset),
      .groups = {entries, offsets, ids.count, ids.num_rows}};
  launch(clear_totals_kernel, {1, kMaxBuckets}, stream, buffers.totals);
  launch(sort_tiles_kernel, {plan.tiles, kBucketThreads, 0, Start::kEarly}, stream, plan, ids,
         buffers);
  launch(sort_chunks_kernel, {plan.chunks, kBucketThreads, 0, Start::kEarly}, stream, plan,
         buffers);
  launch(join_chunks_kernel, {plan.chunks, kBucketThreads, 0, Start::kEarly}, stream, plan,
         buffers);
}

}  // namespace gpuops::segments
