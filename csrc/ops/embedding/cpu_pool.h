// Both raise for any bad id or offset. Their bits do not depend on the number of threads.
#pragma once

#include "kernels/segments/problem.h"

namespace gpuops::embedding {

void pool_on_cpu(const char* op, const PoolArgs& args);

void bag_dots_on_cpu(const char* op, const BagDotsArgs& args);

}  // namespace gpuops::embedding
