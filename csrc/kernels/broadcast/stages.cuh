// The kernels behind launch.cu.
#pragma once

#include "kernels/broadcast/launch.h"
#include "kernels/common/sink.cuh"

namespace gpuops::broadcast {

template <template <typename> typename R>
void run_reducer(const ReducePlan& plan, const Sink& results, void* workspace, cudaStream_t stream);

void sum_shallow(const Tiles& tiles, const Sink& results, cudaStream_t stream);

void run_pass(const Sweep& sweep, Dtype arithmetic, const Backward& backward, cudaStream_t stream);
void run_plain_sweep(Sweep sweep, float scale, cudaStream_t stream);
void run_row_sweep(Sweep sweep, float scale, cudaStream_t stream);
void run_pass(const GradientTiles& tiles, const Backward& backward, cudaStream_t stream);

template <typename T>
using FirstMax = ArgMax<T>;
template <typename T>
using CountedMax = CountMax<T>;

}  // namespace gpuops::broadcast
