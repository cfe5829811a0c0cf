// Reads, checks and sorts ids on the CPU.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "kernels/embedding/views.h"

namespace gpuops::embedding {

using Entries = std::vector<Entry>;

// Each id's row, as a flat int64 tensor. Raises IndexError for an id outside the table.
at::Tensor checked_rows(const char* op, const Ids& ids);

// The entries that have something to add, by row and then position. Raises for any bad value.
Entries sorted_entries(const char* op, const AccumulateArgs& args);

}  // namespace gpuops::embedding
