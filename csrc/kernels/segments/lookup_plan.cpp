#include "kernels/segments/lookup_plan.h"

#include <algorithm>

#include "kernels/common/integer_math.h"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {

LookupPlan plan_lookup(const TableView& table, int64_t ids, const DeviceLimits& limits) {
  const int vector = std::min(vector_limit(table), vector_capacity(table.dtype));
  const int64_t row_words = table.width / vector;
  const int64_t words = ids * row_words;
  const bool is_small = words <= int64_t{limits.sm_count} * kSmallLookupBlocksPerSm * kBlockThreads;
  const int words_per_thread =
      is_small ? 1 : lookup_words_per_thread(vector * size_of(table.dtype));
  const int stretch = words_per_thread * kBlockThreads;
  const int period = at_most(row_words, stretch);
  return {.vector = vector,
          .words_per_thread = words_per_thread,
          .row_words = row_words,
          .words = words,
          .by_period = SmallDivisor(period),
          .max_rows = static_cast<uint32_t>(ceil_div(stretch - 1, period) + 1),
          .blocks = ceil_div(words, stretch)};
}

PlanSummary summarize(const LookupPlan& plan) {
  return {"lookup",
          plan.row_words == 1 ? "words" : "stretches",
          {plan.blocks},
          {{"vector", plan.vector}, {"words_per_thread", plan.words_per_thread}}};
}

}  // namespace gpuops::segments
