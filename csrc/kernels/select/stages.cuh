// The launchers of the top-k's strategies, each in a file of its own.
#pragma once

#include "kernels/select/launch.h"

namespace gpuops::select {

void play_tournaments(const TopKPlan& plan, const TopK& problem, cudaStream_t stream);
void select_in_blocks(const TopKPlan& plan, const TopK& problem, void* workspace,
                      cudaStream_t stream);
void select_by_digits(const TopKPlan& plan, const TopK& problem, void* workspace,
                      cudaStream_t stream);

}  // namespace gpuops::select
