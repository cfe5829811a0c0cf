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

#include "ops/common/checks.h"
#include "ops/embedding/types.h"

namespace gpuops::embedding {

class TableNode : public torch::autograd::TraceableFunction {
 public:
  using TraceableFunction::TraceableFunction;
  using Leaf = torch::autograd::AccumulateGrad;

  // The operator _accumulate_into. Without `main_grad`, the target is the table's .grad.
  static bool mark(const at::Tensor& output, const OptionalTensor& main_grad) {
    auto* node = dynamic_cast<TableNode*>(output.grad_fn().get());
    if (node == nullptr) return false;
    if (main_grad) node->check_main_grad(*main_grad, output.scalar_type());
    const std::lock_guard lock(node->mutex_);
    node->is_marked_ = true;
    node->main_grad_ = main_grad;
    return true;
  }

  [[nodiscard]] const OptionalTensor& main_grad() const { return main_grad_; }

  // Null if the table is not a leaf.
  [[nodiscard]] Leaf* leaf() const { return dynamic_cast<Leaf*>(next_edge(0).function.get()); }

  // Whether the running backward lets this node do its leaf's work. The tensors have a say too.
  bool may_add_in_place() {
    if (!is_marked_ || c10::GradMode::is_enabled() || torch::autograd::AnomalyMode::is_enabled() ||
        torch::autograd::get_current_node().get() != this) {
      return false;
    }
    Leaf* next = leaf();
    return next != nullptr && will_accumulate(*next) && next->stream() == stream() &&
           (main_grad_ || !hooks_see_gradient(*next));
  }

  // The lock under which a leaf adds to .grad. A derived class may name the protected member.
  static std::mutex& mutex_of(Leaf& leaf) { return leaf.*(&TableNode::mutex_); }

 private:
  void check_main_grad(const at::Tensor& main_grad, at::ScalarType dtype) const {
    const char* op = "_accumulate_into";
    GPUOPS_CHECK(op, main_grad.scalar_type() == at::kFloat || main_grad.scalar_type() == dtype,
                 "main_grad must be float32 or have the dtype of weight, ", dtype_name(dtype),
                 ", but is ", dtype_name(main_grad.scalar_type()));
    const torch::autograd::Edge& edge = next_edge(0);
    if (!edge.is_valid()) return;  // a frozen table
    const auto& weight = edge.function->input_metadata(edge.input_nr);
    GPUOPS_CHECK(op, main_grad.sym_sizes() == weight.shape_as_dim_vector(),
                 "main_grad must have the shape of weight, ", weight.shape_as_dim_vector(),
                 ", but has shape ", main_grad.sym_sizes());
    GPUOPS_CHECK(op, main_grad.device() == weight.device(),
                 "main_grad must be on the device of weight, ", weight.device(), ", but is on ",
                 main_grad.device());
  }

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

}  // namespace gpuops::embedding
