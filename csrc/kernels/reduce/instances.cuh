// Each reducer's kernels are compiled in a file of their own, in instances/, to build in parallel.
#pragma once

#include "kernels/common/dispatch.cuh"
#include "kernels/reduce/call.cuh"
#include "kernels/reduce/engine.cuh"

namespace gpuops::reduce {

template <template <typename...> class Reducer, bool kTakesIntegers = true>
void run_with(const Plan& plan, const Call& call) {
  const auto run = [&]<typename In>() {
    run_plan<In, Reducer<Accumulator<In>>>(plan, call.in, call.map, call.results, call.workspace,
                                           call.stream);
  };
  if constexpr (kTakesIntegers) {
    dispatch_any(plan.dtype, run);
  } else {
    dispatch_floating(plan.dtype, run);
  }
}

}  // namespace gpuops::reduce
