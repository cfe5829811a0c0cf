// The form in which a table gets its gradient: added in place, dense, or sparse. `Map` is a
// Selection or a Pooling.
#pragma once

#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/autograd/engine.h>

#include <mutex>

#include "ops/common/autograd.h"
#include "ops/common/overlap.h"
#include "ops/common/results.h"
#include "ops/common/tables/checks.h"
#include "ops/common/tables/node.h"
#include "ops/common/tables/sparse_rows.h"

namespace gpuops {

// A table may ask for its gradient in a wider type than its own, and then gets the sum unrounded.
inline at::ScalarType gradient_dtype_of(const at::Tensor& weight) {
  const auto wanted = weight.is_leaf()
                          ? weight.grad_dtype()
                          : weight.grad_fn()->input_metadata(weight.output_nr()).grad_dtype();
  return wanted && is_supported_float(*wanted) ? *wanted : weight.scalar_type();
}

// A strided CPU or CUDA tensor with no wrapper, subclass or tangent. ATen's isTensorSubclassLike
// would not do: it is true under any dispatch mode, even one that only watches.
inline bool is_plain(const at::Tensor& tensor) {
  const c10::DispatchKey key =
      (tensor.key_set() - c10::autograd_dispatch_keyset_with_ADInplaceOrView -
       c10::autocast_dispatch_keyset)
          .highestPriorityTypeId();
  const bool is_planned = key == c10::DispatchKey::Meta && is_recording_plans();
  return (key == c10::DispatchKey::CPU || key == c10::DispatchKey::CUDA || is_planned) &&
         !has_tangent(tensor);
}

// make_fx can trace plain tensors.
inline bool is_tracing() {
  return c10::impl::TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::PROXY) ||
         c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::PreDispatch);
}

template <typename Map>
bool is_plain_backward(const Map& map, const at::Tensor& grad) {
  return !c10::GradMode::is_enabled() && !is_tracing() && is_plain(grad) &&
         map.all_tensors(is_plain);
}

template <typename Map>
bool can_add_to(const at::Tensor& target, const Map& map, const at::Tensor& grad) {
  const auto is_apart = [&](const at::Tensor& other) {
    return target.is_meta() || !may_overlap(target, other);
  };
  return target.defined() && is_plain(target) && !target.requires_grad() &&
         target.sizes().equals({map.num_rows.expect_int(), grad.size(-1)}) &&
         target.device() == grad.device() && takes_dtype(target, grad) &&
         !may_overlap_itself(target) && is_apart(grad) && map.all_tensors(is_apart);
}

// Returns whether it added.
template <typename Map>
bool try_adding_in_place(TableNode& node, const Map& map, const at::Tensor& grad) {
  if (!node.may_add_in_place() || !is_plain_backward(map, grad)) return false;
  TableNode::Leaf& leaf = *node.leaf();
  const std::lock_guard lock(TableNode::mutex_of(leaf));
  const at::Tensor target = node.main_grad().value_or(leaf.variable.grad());
  if (!is_plain(leaf.variable) || !can_add_to(target, map, grad)) return false;
  map.scatter_into(target, grad);
  return true;
}

// A leaf takes over a sparse gradient that nothing else holds, and then drops its coalesced flag.
// One that is still held it clones, flag and all, which saves the optimizer a sort.
inline void hold_until_backward_ends(const at::Tensor& gradient) {
  if (torch::autograd::get_current_graph_task_id() < 0) return;  // the node was called by hand
  torch::autograd::Engine::get_default_engine().queue_callback([gradient] {});
}

template <typename Map>
at::Tensor table_gradient(const Upstream& upstream, const Map& map, bool sparse,
                          at::ScalarType dtype) {
  const at::Tensor& grad = upstream.grads[0];
  if (sparse) {
    if (!is_plain_backward(map, grad)) return map.scatter_uncoalesced(grad, dtype);
    at::Tensor gradient = map.scatter_coalesced(grad, dtype);
    hold_until_backward_ends(gradient);
    return gradient;
  }
  auto* node = dynamic_cast<TableNode*>(upstream.node);
  if (node == nullptr || !try_adding_in_place(*node, map, grad)) return map.scatter(grad, dtype);

  // Post-accumulate hooks fire only for a defined gradient, and Megatron-LM's expects a .grad.
  if (!node->main_grad() && !node->leaf()->tensor_post_acc_grad_hooks()) return {};
  // Anomaly detection cannot read a sparse tensor.
  if (torch::autograd::AnomalyMode::is_enabled()) {
    return grad.new_zeros({}, grad.options().dtype(dtype))
        .expand_symint({map.num_rows, grad.sym_size(-1)});
  }
  return SparseRows(0, grad.size(-1), grad.options())
      .as_coalesced(map.num_rows.expect_int(), dtype);
}

}  // namespace gpuops
