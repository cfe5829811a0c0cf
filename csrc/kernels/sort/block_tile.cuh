// A block's tile of a few slices, and how its threads walk it to coalesce in global memory.
#pragma once

#include "kernels/common/small_divisor.h"
#include "kernels/sort/elements.cuh"
#include "kernels/sort/tuning.h"

namespace gpuops::sort {

struct BlockArgs {
  BlockPlan plan;
  int64_t slices;
  int64_t length;
  SmallDivisor by_tile;
  SmallDivisor by_slices;
  SmallDivisor by_team;
  Walk walk;
  uint32_t slice_starts;  // a bit for each slice that begins in a thread's run, if the first does
  View views[kSlots];
};

// threadIdx.x, read anew. Or the compiler would hold every place of one walk in registers for the
// next.
__device__ inline int thread_anew() {
  int thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread;
}

// One key of the tile, as a walk meets it.
struct Cell {
  int slice;
  int position;
  int place;  // in shared memory
};

class BlockTile {
 public:
  // `offsets` is shared memory for kSlots offsets a slice.
  __device__ BlockTile(const BlockArgs& args, int64_t* offsets) : args_(args), offsets_(offsets) {
    const BlockPlan& plan = args.plan;
    uint32_t group = blockIdx.x;
    if (plan.tiles > 1) {
      // Neighbouring blocks take neighbouring slices, which as columns share their sectors.
      const uint32_t groups = gridDim.x / static_cast<uint32_t>(plan.tiles);
      first_position = blockIdx.x / groups * plan.tile;
      group = blockIdx.x % groups;
    }
    first_slice_ = int64_t{group} * plan.slices;
    slices = min(args.slices - first_slice_, int64_t{plan.slices});
    length = min(args.length - first_position, int64_t{plan.tile});
    if (args.walk == Walk::kPacked) return;
    for (int slice = threadIdx.x; slice < slices; slice += blockDim.x) {
#pragma unroll 1
      for (int slot = 0; slot < kSlots; ++slot) {
        offsets[slot * plan.slices + slice] =
            args.views[slot].slices.offset_of(first_slice_ + slice);
      }
    }
    __syncthreads();
  }

  // Calls visit(i, cell, offset_in) for the thread's cells, of which there are at most kRun, in the
  // memory order of `leader`. offset_in(slot) is the cell's offset in that tensor. Only a visitor
  // that keeps registers by `i` needs the walk unrolled whole.
  template <int kUnroll = kRun, typename Visit>
  __device__ __forceinline__ void walk(Slot leader, const Visit& visit) const {
    const BlockPlan& plan = args_.plan;
    const int thread = thread_anew();
    if (args_.walk == Walk::kPacked) {
      const int64_t first = first_slice_ * args_.length + first_position;
#pragma unroll kUnroll
      for (int i = 0; i < kRun; ++i) {
        const int cell = i * blockDim.x + thread;
        if (cell >= slices * length) break;
        const int slice = args_.by_tile.quotient(cell);
        visit(i, Cell{slice, cell - slice * plan.tile, cell + slice * (plan.pitch - plan.tile)},
              [&](Slot) { return first + cell; });
      }
      return;
    }
    if (args_.walk == Walk::kOwnSlice) {
      const int first = args_.by_slices.quotient(thread);
      const int slice = thread - first * plan.slices;
      const int step = args_.by_slices.quotient(blockDim.x);
      if (slice >= slices) return;
      int64_t starts[kSlots];
#pragma unroll
      for (int slot = 0; slot < kSlots; ++slot) starts[slot] = offsets_[slot * plan.slices + slice];
#pragma unroll kUnroll
      for (int i = 0; i < kRun; ++i) {
        const int position = first + i * step;
        if (position >= length) break;
        visit(i, Cell{slice, position, slice * plan.pitch + position}, [&](Slot slot) {
          return starts[slot] +
                 (first_position + position) * args_.views[slot].positions.dims[0].stride;
        });
      }
      return;
    }
    const bool is_across = is_column_wise(args_.views[leader]);
    const SmallDivisor inner_size = is_across ? args_.by_slices : args_.by_tile;
#pragma unroll kUnroll
    for (int i = 0; i < kRun; ++i) {
      const int cell = i * blockDim.x + thread;
      const int outer = inner_size.quotient(cell);
      const int inner = cell - outer * inner_size.divisor;
      const int slice = is_across ? inner : outer;
      const int position = is_across ? outer : inner;
      if (slice >= slices || position >= length) continue;
      visit(i, Cell{slice, position, slice * plan.pitch + position},
            [&](Slot slot) { return strided_offset(slot, slice, position); });
    }
  }

  // `position` counts from the tile's first.
  __device__ int64_t offset(Slot slot, int slice, int position) const {
    if (args_.walk == Walk::kPacked)
      return (first_slice_ + slice) * args_.length + first_position + position;
    return strided_offset(slot, slice, position);
  }

  uint32_t first_position = 0;
  int slices;
  int length;

 private:
  __device__ int64_t strided_offset(Slot slot, int slice, int position) const {
    return offset_of(args_.views[slot], offsets_[slot * args_.plan.slices + slice],
                     first_position + position);
  }

  const BlockArgs& args_;
  const int64_t* offsets_;
  int64_t first_slice_;
};

}  // namespace gpuops::sort
