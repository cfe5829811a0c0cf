// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include "kernels/common/stream.h"
#include "kernels/scatter/plan.h"

namespace gpuops::scatter {

// Checks the sources, and fills `edges.neighbours` from them and `edges.by_target`.
void launch_neighbours(const Edges& edges, cudaStream_t stream);

void launch_zeros(void* data, int64_t bytes, cudaStream_t stream);
void launch_propagation(const segments::PiecesPlan& plan, const Propagation& job, void* workspace,
                        cudaStream_t stream);

// `job.out` has a row for each edge.
void launch_softmax(const SoftmaxPlan& plan, const Propagation& job, void* workspace,
                    cudaStream_t stream);

void launch_edge_dots(const EdgeDotsPlan& plan, const EdgeDots& job, cudaStream_t stream);

}  // namespace gpuops::scatter
