#include "kernels/reduce/instances.cuh"

namespace gpuops::reduce {

void run_arg_max(const Plan& plan, const Call& call) { run_with<ArgMax>(plan, call); }

}  // namespace gpuops::reduce
