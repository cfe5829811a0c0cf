#include "kernels/reduce/instances.cuh"

namespace gpuops::reduce {

void run_max(const Plan& plan, const Call& call) { run_with<Max>(plan, call); }

}  // namespace gpuops::reduce
