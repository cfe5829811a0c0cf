// The operators through which Python reaches a table's autograd node. They appear in no graph.

#include "ops/common/tables/node.h"

#include <torch/library.h>

namespace gpuops {

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  m.def("_accumulate_into(Tensor output, Tensor? main_grad) -> bool", TableNode::mark);
  m.def("_is_accumulating(Tensor weight) -> bool", TableNode::is_accumulating);
  m.def("_set_gradient_dtype(Tensor weight, ScalarType dtype) -> ()",
        TableNode::set_gradient_dtype);
  // vmap's fallback refuses an operator that returns no tensor.
  m.impl("_accumulate_into", c10::DispatchKey::FuncTorchBatched, TableNode::mark);
}

}  // namespace gpuops
