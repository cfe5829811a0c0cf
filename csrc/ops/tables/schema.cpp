// The operator behind torch_ops.optim. Only an eager optimizer calls it, so no saved graph holds
// it.

#include "ops/tables/operators.h"

namespace gpuops::tables {

// kernels/tables/problem.h explains the arguments. `states` has the first state of every table and
// then the second, as far as the rule has them. `steps` and `scales` may be empty.
TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(
      m,
      "_update_tables_(Tensor(a!)[] tables, Tensor(b!)[] states, Tensor(c!)[] steps, "
      "Tensor?[] scales, SymInt[] first_keys, int[] seeds, Tensor grad, Tensor keys, "
      "SymInt skipped_key, Tensor places, int place_step, Tensor? shares, str rule, float lr, "
      "Tensor? lr_scale=None, float lr_decay=0.0, float eps=0.0, float beta1=0.0, float beta2=0.0, "
      "bool maximize=False, bool stochastic_rounding=False) -> ()");
}

}  // namespace gpuops::tables
