// What autograd needs of an in-place operator. Both work from the schema, for any operator.
#pragma once

#include <torch/library.h>

namespace gpuops {

// For the Autograd key: refuses arguments that need a gradient or carry a tangent.
torch::CppFunction refuse_gradients();

// For the ADInplaceOrView key: bumps the version of every tensor that the operator writes.
torch::CppFunction bump_versions();

}  // namespace gpuops
