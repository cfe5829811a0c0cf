// The autograd node of a lookup or a bag. Its first edge leads to the table. Once marked, it adds
// the table's gradient in place wherever nothing could tell that from returning it.
#pragma once

#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/anomaly_mode.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/utils/lambda_post_hook.h>

#include <algorithm>
#include <mutex>

#include "ops/common/optional_tensor.h"

namespace gpuops {

class TableNode : public torch::autograd::TraceableFunction {
 public:
  using TraceableFunction::TraceableFunction;
  using Leaf = torch::autograd::AccumulateGrad;

  // The operator _accumulate_into. Without `main_grad`, the target is the table's .grad.
  static bool mark(const at::Tensor& output, const OptionalTensor& main_grad) {
    auto* node = dynamic_cast<TableNode*>(output.grad_fn().get());
    if (node == nullptr) return false;
    const std::lock_guard lock(node->mutex_);
    node->is_marked_ = true;
    node->main_grad_ = main_grad;
    return true;
  }

  // The operator _is_accumulating: whether the running backward will add to this leaf's .grad.
  static bool is_accumulating(const at::Tensor& weight) {
    const auto node = torch::autograd::impl::try_get_grad_accumulator(weight);
    auto* leaf = dynamic_cast<Leaf*>(node.get());
    return leaf != nullptr && will_accumulate(*leaf);
  }

  // The operator _set_gradient_dtype: what grad_dtype does for a leaf, for any other table.
  static void set_gradient_dtype(const at::Tensor& weight, at::ScalarType dtype) {
    TORCH_INTERNAL_ASSERT(!weight.is_leaf());
    const auto& node = weight.grad_fn();
    node->mutable_input_metadata(weight.output_nr()).set_grad_dtype(dtype);
    // A graph that writes to its table is traced with a clone of it.
    if (node->name() == "CloneBackward0") {
      const torch::autograd::Edge& edge = node->next_edge(0);
      edge.function->mutable_input_metadata(edge.input_nr).set_grad_dtype(dtype);
    }
  }

  [[nodiscard]] const OptionalTensor& main_grad() const { return main_grad_; }

  // Null if the table is not a leaf.
  [[nodiscard]] Leaf* leaf() const { return dynamic_cast<Leaf*>(next_edge(0).function.get()); }

  // Whether the running backward lets this node do its leaf's work. The tensors have a say too.
  bool may_add_in_place() {
    if (!is_marked_ || c10::GradMode::is_enabled() ||
        torch::autograd::get_current_node().get() != this) {
      return false;
    }
    // Anomaly detection inspects the gradient, but one for main_grad must not be rounded first.
    if (!main_grad_ && torch::autograd::AnomalyMode::is_enabled()) return false;
    Leaf* next = leaf();
    return next != nullptr && will_accumulate(*next) && next->stream() == stream() &&
           (main_grad_ || !hooks_see_gradient(*next));
  }

  // The lock under which a leaf adds to .grad. A derived class may name the protected member.
  static std::mutex& mutex_of(Leaf& leaf) { return leaf.*(&TableNode::mutex_); }

 private:
  // autograd.grad captures a gradient instead, and backward(inputs=...) may leave the leaf out.
  static bool will_accumulate(Leaf& leaf) {
    if (!leaf.variable.requires_grad()) return false;
    const auto* tasks = torch::autograd::get_current_graph_task_exec_info();
    if (tasks == nullptr) return false;
    if (tasks->empty()) return true;
    const auto task = tasks->find(&leaf);
    return task != tasks->end() && task->second.needed_ && !task->second.captures_;
  }

  // DDP's hooks are C++ lambdas, which read .grad and not their arguments.
  bool hooks_see_gradient(Leaf& leaf) {
    const auto is_lambda = [](const auto& hook) {
      return dynamic_cast<torch::autograd::utils::LambdaPostHook*>(hook.get()) != nullptr;
    };
    return !post_hooks().empty() || !leaf.tensor_pre_hooks().empty() || !leaf.pre_hooks().empty() ||
           !std::ranges::all_of(leaf.post_hooks(), is_lambda);
  }

  bool is_marked_ = false;
  OptionalTensor main_grad_;  // not a SavedVariable: other backwards write to it in the meantime
};

}  // namespace gpuops
