#pragma once

#include "ops/word2vec/call.h"

namespace gpuops::word2vec {

// Everything that can be checked without reading the tensors' values.
void check_step(const Call& call);

}  // namespace gpuops::word2vec
