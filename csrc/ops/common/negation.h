#pragma once

#include <torch/library.h>

namespace gpuops {

// For the Negative key of an operator that takes lists or writes in place. PyTorch's fallback puts
// its copies into the caller's list, which loses their gradients, and it expects an in-place
// operator to return the one tensor that it wrote.
torch::CppFunction resolve_negation();

}  // namespace gpuops
