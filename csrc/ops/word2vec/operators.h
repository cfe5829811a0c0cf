#pragma once

#include "gpuops/gpuops.h"
#include "ops/common/operator.h"

namespace gpuops::word2vec {

using Step = Operator<"word2vec_step_", decltype(ops::word2vec_step_)>;

}  // namespace gpuops::word2vec
