#include "kernels/select/stages.cuh"

namespace gpuops::select {

void launch_topk(const TopKPlan& plan, const TopK& problem, void* workspace, cudaStream_t stream) {
  switch (plan.strategy) {
    case Strategy::kTournament:
      return play_tournaments(plan, problem, stream);
    case Strategy::kBlock:
    case Strategy::kMaxima:
    case Strategy::kSpreadMaxima:
      return select_in_blocks(plan, problem, workspace, stream);
    case Strategy::kRadix:
      return select_by_digits(plan, problem, workspace, stream);
    case Strategy::kSort:  // The binding calls the sort.
      return;
  }
}

}  // namespace gpuops::select
