#include "kernels/reduce/instances.cuh"

namespace gpuops::reduce {

void run_sum(const Plan& plan, const Call& call) { run_with<Sum>(plan, call); }

}  // namespace gpuops::reduce
