#include "kernels/broadcast/stages.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/reduce/launch.h"

namespace gpuops::broadcast {

void launch_reduce(const ReducePlan& plan, void* workspace, cudaStream_t stream) {
  const auto [reducer, adds_to_out, total_shares] = plan.reduction;
  const bool gives_indices = reducer == Reducer::kArgMax || reducer == Reducer::kArgMin;
  const Sink results{.values = gives_indices ? nullptr : plan.out.data,
                     .indices = static_cast<int64_t*>(gives_indices ? plan.out.data : total_shares),
                     .scaled_sums = total_shares,
                     .dtype = plan.out.dtype,
                     .adds = adds_to_out,
                     .reverses = reducer == Reducer::kMin || reducer == Reducer::kArgMin,
                     .averages = reducer == Reducer::kMean,
                     .count = plan.length,
                     .inverse_count = 1.0 / static_cast<double>(plan.length),
                     .layout = plan.results};
  switch (reducer) {
    case Reducer::kSum:
    case Reducer::kMean:
      if (const auto* tiles = std::get_if<Tiles>(&plan.first_stage);
          tiles && tiles->grid.shape == TileShape::kShallow) {
        return sum_shallow(*tiles, results, stream);
      }
      return run_reducer<Sum>(plan, results, workspace, stream);
    case Reducer::kMax:
    case Reducer::kMin:
      return (total_shares ? run_reducer<CountedMax> : run_reducer<Max>)(plan, results, workspace,
                                                                         stream);
    case Reducer::kLogSumExp:
      return run_reducer<LogSumExp>(plan, results, workspace, stream);
    case Reducer::kArgMax:
    case Reducer::kArgMin:
      return run_reducer<FirstMax>(plan, results, workspace, stream);
  }
}

void launch_gradients(const GradientPlan& plan, const Problem& problem, const Backward& backward,
                      void* workspace, cudaStream_t stream) {
  for (Pass pass : plan.passes) {
    auto* sweep = std::get_if<Sweep>(&pass.kernel);
    auto* tiles = std::get_if<GradientTiles>(&pass.kernel);
    for (const Finish& finish : pass.finishes) {
      Operand& target = sweep ? sweep->operands[finish.slot] : tiles->out;
      target = {buffer_at<char>(workspace, finish.partials_offset), problem.arithmetic};
    }
    if (sweep) {
      run_pass(*sweep, problem.arithmetic, backward, stream);
    } else {
      run_pass(*tiles, backward, stream);
    }
    for (const Finish& finish : pass.finishes) {
      const Operand& gradient = problem.operands[finish.slot];
      reduce::launch_reduce(finish.plan,
                            {.in = buffer_at<char>(workspace, finish.partials_offset),
                             .out = gradient.data,
                             .out_dtype = gradient.dtype},
                            buffer_at<char>(workspace, finish.workspace_offset), stream);
    }
  }
}

}  // namespace gpuops::broadcast
