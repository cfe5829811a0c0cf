#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace gpuops {

// What torch_ops.plans prints. Each plan has a `summarize` that makes one.
struct PlanSummary {
  std::string_view name;
  std::string_view strategy;
  std::vector<int64_t> grid;  // the blocks of each launch that the plan decides
  std::vector<std::pair<std::string_view, int64_t>> details;
};

}  // namespace gpuops
