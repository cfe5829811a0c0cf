#include "kernels/broadcast/reduce.cuh"

namespace gpuops::broadcast {

template void run_reducer<CountedMax>(const ReducePlan&, const reduce::Sink&, void*, cudaStream_t);

}  // namespace gpuops::broadcast
