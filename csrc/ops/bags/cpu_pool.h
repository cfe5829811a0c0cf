// Both raise for any bad id or offset. Their bits do not depend on the number of threads.
#pragma once

#include "kernels/bags/problem.h"

namespace gpuops::bags {

void pool_on_cpu(const char* op, const PoolArgs& args);

void bag_dots_on_cpu(const char* op, const BagDotsArgs& args);

}  // namespace gpuops::bags
