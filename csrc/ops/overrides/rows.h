// An accumulation as our operators take it: rows of values, and a row of a table for each.
#pragma once

#include "ops/overrides/accumulation.h"

namespace gpuops::overrides {

struct Rows {
  at::Tensor values;  // the shape of the ids, and then the width
  at::Tensor ids;
  int64_t num_rows;
  bool is_transposed = false;  // the table's rows are the target's last dim

  // A view of the target if there is one, or else a copy.
  [[nodiscard]] at::Tensor table_of(const at::Tensor& target) const {
    const int64_t width = values.size(-1);
    return is_transposed ? target.reshape({width, num_rows}).t()
                         : target.reshape({num_rows, width});
  }
};

// Empty past a limit of our kernels.
std::optional<Rows> rows_of(const Accumulation& accumulation);

}  // namespace gpuops::overrides
