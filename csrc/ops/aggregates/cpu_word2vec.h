#pragma once

#include "kernels/word2vec/plan.h"

namespace gpuops::aggregates {

// Raises before any write if an offset is bad, or an id that would be used.
void word2vec_on_cpu(const Word2vecArgs& args);

}  // namespace gpuops::aggregates
