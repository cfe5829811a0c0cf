#pragma once

#include "kernels/common/sink.cuh"
#include "kernels/reduce/element_map.cuh"
#include "kernels/reduce/plan.h"

namespace gpuops::reduce {

struct Call {
  const void* in;
  ElementMap map;
  Sink results;
  void* workspace;
  cudaStream_t stream;
};

void run_sum(const Plan& plan, const Call& call);
void run_product(const Plan& plan, const Call& call);
void run_max(const Plan& plan, const Call& call);
void run_log_sum_exp(const Plan& plan, const Call& call);
void run_arg_max(const Plan& plan, const Call& call);

}  // namespace gpuops::reduce
