// What the tiled kernels share. As in a matrix product, a block owns a tile of the output and takes
// the depth in stages through shared memory, and a thread keeps a few rows by four columns in
// registers. A narrow tile has only those four columns.
#pragma once

#include "kernels/broadcast/layouts.cuh"
#include "kernels/broadcast/quads.cuh"
#include "kernels/broadcast/tile_plan.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/sink.cuh"
#include "kernels/common/tree.cuh"
#include "kernels/reduce/element_map.cuh"

namespace gpuops::broadcast {

// One stage of a panel in shared memory: kTileDepth lines of kWidth floats. A thread reads
// kPerThread adjacent floats of a line. They stand for elements kSpacing apart, so that the lanes
// of a warp own adjacent outputs.
template <int kWidth, int kPerThread, int kSpacing>
class StagedPanel {
 public:
  // The padding spreads a transposing store over the banks.
  static constexpr int kPitch = kWidth + kPerThread;
  static constexpr int kFloats = round_up(kPitch * kTileDepth, kQuad);

  __device__ StagedPanel(float* lines, const Panel& panel) : lines_(lines), panel_(panel) {}

  // Lanes lie along whichever dim is closer in memory. What is out of range is not read.
  __device__ __forceinline__ auto fetch(int64_t corner, int width, int depth) const {
    const auto [place, line] = first_cell();
    const int element =
        place / kPerThread * (kSpacing == 1 ? kPerThread : 1) + place % kPerThread * kSpacing;
    constexpr int kElementStep = kSpacing == 1 ? kWarps : kWarps / kPerThread;
    int count = element < width ? (depth - line + kLineStep - 1) / kLineStep : 0;
    int64_t step = kLineStep * panel_.depth_stride;
    if (is_along_depth()) {
      count =
          line < depth && place < kWidth ? (width - element + kElementStep - 1) / kElementStep : 0;
      step = kElementStep * panel_.width_stride;
    }
    count = min(count, kLoads);
    const int64_t first = corner + element * panel_.width_stride + line * panel_.depth_stride;
    Loads fetched;
    fetched.fetch(
        panel_.operand, Access::kGather,
        [&](int quad) { return SpacedQuad{first + quad * kQuad * step, step}; },
        [&](int quad) { return count - quad * kQuad; });
    return fetched;
  }

  // A thread asks for 32 elements, which if they are adjacent are a cache line or half of one.
  __device__ void prefetch(int64_t corner, int width, int depth) const {
    constexpr int kParts = ceil_div(kWidth, kWarpSize);
    const int element = is_along_depth() ? threadIdx.x : threadIdx.x % kParts * kWarpSize;
    const int line = is_along_depth() ? 0 : threadIdx.x / kParts;
    if (element >= width || line >= min(depth, kTileDepth)) return;
    const int64_t offset = corner + element * panel_.width_stride + line * panel_.depth_stride;
    prefetch_to_l2(static_cast<const char*>(panel_.operand.data) +
                   offset * element_bytes<float, void>(panel_.operand.dtype));
  }

  __device__ __forceinline__ void store(const auto& fetched) const {
    float values[Loads::kCount];
    fetched.convert(panel_.operand, Access::kGather, values);
    const auto [place, line] = first_cell();
    if (place >= kWidth || line >= kTileDepth) return;
    float* cell = lines_ + line * kPitch + place;
    const int step = is_along_depth() ? kWarps : kLineStep * kPitch;
#pragma unroll
    for (int i = 0; i < kLoads; ++i) cell[i * step] = panel_.is_negated ? -values[i] : values[i];
  }

  __device__ Vector<float, kPerThread> read(int line, int reader) const {
    return reinterpret_cast<const Vector<float, kPerThread>*>(lines_ + line * kPitch)[reader];
  }

 private:
  static_assert(kTileDepth == kWarpSize);
  static constexpr int kWarps = kBlockThreads / kWarpSize;
  static constexpr int kLineStep = kBlockThreads / kWidth;
  static constexpr int kLoads = ceil_div(kWidth, kWarps);
  using Loads = Fetched<float, ceil_div(kLoads, kQuad)>;

  __device__ bool is_along_depth() const { return panel_.depth_stride < panel_.width_stride; }

  __device__ int2 first_cell() const {
    return is_along_depth() ? make_int2(threadIdx.x / kWarpSize, threadIdx.x % kWarpSize)
                            : make_int2(threadIdx.x % kWidth, threadIdx.x / kWidth);
  }

  float* lines_;
  const Panel& panel_;
};

template <int kTileLanes, int kRowsPerThread>
class Tile {
 public:
  static constexpr int kLanes = kTileLanes;
  static constexpr int kRows = kBlockThreads / kLanes * kRowsPerThread;
  static constexpr int kColumns = kLanes * kQuad;
  static constexpr int kOutputs = kRowsPerThread * kQuad;  // of a thread
  using RowPanel = StagedPanel<kRows, kRowsPerThread, 1>;
  using ColumnPanel = StagedPanel<kColumns, kQuad, kLanes>;

  __device__ explicit Tile(const Tiles& tiles) : tiles_(tiles) {
    uint32_t index = blockIdx.x;
    const auto take = [&](int64_t size) {
      const uint32_t inner = index;
      if (size > 1) index /= static_cast<uint32_t>(size);
      return int64_t{inner - index * static_cast<uint32_t>(size)};
    };
    first_column_ = take(tiles.grid.column_tiles) * kColumns;
    first_row_ = take(tiles.grid.row_tiles) * kRows;
    split = take(tiles.grid.splits);
    batch_ = index;
    rows = min(tiles.rows - first_row_, int64_t{kRows});
    columns = min(tiles.columns - first_column_, int64_t{kColumns});
    begin = split * tiles.grid.stages * kTileDepth;
    depth = min(tiles.depth - begin, tiles.grid.stages * kTileDepth);
  }

  __device__ int team() const { return threadIdx.x / kLanes; }
  __device__ int lane() const { return threadIdx.x % kLanes; }

  // Where the block's part of a panel begins.
  __device__ int64_t row_corner(const Panel& panel) const { return corner(panel, first_row_); }
  __device__ int64_t column_corner(const Panel& panel) const {
    return corner(panel, first_column_);
  }

  // Where the thread's part of a tensor of the output's shape begins.
  __device__ int64_t own_corner(Slot slot, int64_t row_stride, int64_t column_stride) const {
    return batch_offset(slot) + (first_row_ + team() * kRowsPerThread) * row_stride +
           (first_column_ + lane()) * column_stride;
  }

  // Calls visit(row, offsets, span) for each of the thread's rows in such a tensor.
  template <typename Visit>
  __device__ __forceinline__ void for_each_row(Slot slot, int64_t row_stride, int64_t column_stride,
                                               const Visit& visit) const {
    const int first = team() * kRowsPerThread;
    const int64_t corner = own_corner(slot, row_stride, column_stride);
#pragma unroll
    for (int row = 0; row < kRowsPerThread; ++row) {
      int64_t offsets[kQuad];
#pragma unroll
      for (int i = 0; i < kQuad; ++i)
        offsets[i] = corner + row * row_stride + i * kLanes * column_stride;
      visit(row, offsets, first + row < rows ? columns - lane() : 0);
    }
  }

  // The tree over the stages. `reduce_stage(start, count)` may synchronise the block.
  template <typename R, typename ReduceStage>
  __device__ __forceinline__ typename R::State reduce_stages(
      const ReduceStage& reduce_stage) const {
    typename R::State levels[R::kIsAssociative ? 1 : kStackLevels];
    const int stages = (depth + kTileDepth - 1) / kTileDepth;
    return reduce_in_turn<R>(stages, {levels, 1}, [&](int stage) {
      return reduce_stage(stage * kTileDepth, min(depth - stage * kTileDepth, kTileDepth));
    });
  }

  int rows;
  int columns;
  int depth;
  int64_t begin;  // of the block's part of the depth
  int64_t split;

 private:
  __device__ int64_t batch_offset(Slot slot) const {
    int64_t offset = 0;
    if (batch_ == 0) return offset;
    for_each_dim(tiles_.batch, batch_, [&](int64_t coordinate, const auto& strides) {
      offset += coordinate * strides[slot];
    });
    return offset;
  }

  __device__ int64_t corner(const Panel& panel, int64_t first) const {
    return batch_offset(panel.slot) + first * panel.width_stride + begin * panel.depth_stride;
  }

  const Tiles& tiles_;
  int64_t first_row_;
  int64_t first_column_;
  uint32_t batch_;
};

}  // namespace gpuops::broadcast
