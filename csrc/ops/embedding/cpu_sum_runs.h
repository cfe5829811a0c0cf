#pragma once

#include <span>

#include "kernels/segments/problem.h"
#include "ops/embedding/cpu_bags.h"

namespace gpuops::embedding {

// Sums each run of equal rows into the table. The bits do not depend on the number of threads.
// `members` is read only for the gradients of bags.
void sum_runs_on_cpu(std::span<const Entry> entries, const BagMembers& members,
                     const Job& args);

}  // namespace gpuops::embedding
