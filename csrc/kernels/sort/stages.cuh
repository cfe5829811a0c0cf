// The stages of a sort, one file each. launch.cu strings them together.
#pragma once

#include "kernels/sort/elements.cuh"
#include "kernels/sort/launch.h"

namespace gpuops::sort {

// Sorts each tile of each slice into a run.
void sort_tiles(const Plan& plan, const Outputs& outputs, cudaStream_t stream);

// Merges the sorted runs of `run` keys in pairs. `positions` is contiguous.
void merge_pairs(const Plan& plan, int64_t run, const View& keys, const uint32_t* positions,
                 const Outputs& outputs, cudaStream_t stream);

void radix_sort(const Plan& plan, const Outputs& outputs, void* workspace, cudaStream_t stream);

}  // namespace gpuops::sort
