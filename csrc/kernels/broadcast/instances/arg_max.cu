#include "kernels/broadcast/reduce.cuh"

namespace gpuops::broadcast {

template void run_reducer<FirstMax>(const ReducePlan&, const Sink&, void*, cudaStream_t);

}  // namespace gpuops::broadcast
