#include "kernels/reduce/instances.cuh"

namespace gpuops::reduce {

void run_log_sum_exp(const Plan& plan, const Call& call) {
  run_with<LogSumExp, /*kTakesIntegers=*/false>(plan, call);
}

}  // namespace gpuops::reduce
