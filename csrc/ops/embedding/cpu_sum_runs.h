#pragma once

#include <span>

#include "kernels/embedding/views.h"

namespace gpuops::embedding {

// Sums each run of equal rows into the table. The bits do not depend on the number of threads.
void sum_runs_on_cpu(std::span<const Entry> entries, const AccumulateArgs& args);

}  // namespace gpuops::embedding
