// The CPU's kernels. Their indices and groups have been checked.
#pragma once

#include "kernels/scatter/problem.h"

namespace gpuops::scatter {

// Leaves the rows that have no edge alone.
void propagate_on_cpu(const Propagation& job);
void softmax_on_cpu(const Propagation& job);
void edge_dots_on_cpu(const EdgeDots& job);

}  // namespace gpuops::scatter
