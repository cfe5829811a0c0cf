#include "kernels/word2vec/plan.h"

#include <algorithm>

#include "kernels/word2vec/tuning.h"

namespace gpuops::word2vec {

Plan plan_word2vec(const Problem& args, const DeviceLimits& limits) {
  const int64_t written_rows = args.update_out ? args.w_out.num_rows : args.w_in.num_rows;
  const int64_t most_warps = args.in_order ? 1 : limits.sm_count * kMaxExamplesInFlightPerSm;
  const int64_t warps = std::clamp<int64_t>(written_rows / kRowsPerExampleInFlight, 1, most_warps);
  const int64_t share = ceil_div(args.examples, warps);

  const int64_t warp_bytes = 3 * std::max<int64_t>(args.w_in.width, 1) * size_of(Dtype::kFloat32);
  const int warps_per_block = at_most(kMaxDynamicSharedBytes / warp_bytes, kMaxWarps);
  const int vector = vector_capacity(Dtype::kFloat32);
  const bool is_aligned = std::min(vector_limit(args.w_in), vector_limit(args.w_out)) >= vector;
  return {.vector = is_aligned ? vector : 1,
          .examples_per_warp = static_cast<uint32_t>(share),
          .warps_per_block = warps_per_block,
          .blocks = ceil_div(args.examples, share * warps_per_block),
          .shared_bytes = warps_per_block * warp_bytes};
}

PlanSummary summarize(const Plan& plan) {
  return {"word2vec",
          "warps",
          {plan.blocks},
          {{"vector", plan.vector}, {"examples_per_warp", plan.examples_per_warp}}};
}

}  // namespace gpuops::word2vec
