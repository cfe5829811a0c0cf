#include "kernels/reduce/instances.cuh"

namespace gpuops::reduce {

void run_product(const Plan& plan, const Call& call) { run_with<Product>(plan, call); }

}  // namespace gpuops::reduce
