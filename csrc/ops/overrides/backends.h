// What cpu.cpp and cuda.cpp each provide.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include "kernels/overrides/problem.h"

namespace gpuops::overrides {

void override_cpu(torch::Library& aten);
void override_cuda(torch::Library& aten);

void flat_ids_on_cpu(const FlatIds& ids, const at::Tensor& out);
void flat_ids_on_cuda(const FlatIds& ids, const at::Tensor& out);

}  // namespace gpuops::overrides
