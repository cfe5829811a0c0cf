// What differs between torch releases in making an autograd node. Each difference is detected from
// torch's headers, since a nightly's version number does not say which side of a change it is on.
// The calls are unqualified because the functions exist in some releases only.
#pragma once

#include <c10/util/intrusive_ptr.h>
#include <torch/csrc/autograd/function.h>

#include <memory>
#include <type_traits>
#include <utility>

namespace gpuops {

// Nodes are held by shared_ptr up to torch 2.12, and by intrusive_ptr in 2.14.
template <typename Node, typename... Args>
auto make_node(Args&&... args) {
  if constexpr (std::is_base_of_v<c10::intrusive_ptr_target, Node>) {
    return c10::make_intrusive<Node>(std::forward<Args>(args)...);
  } else {
    // deleteNode frees a long chain of nodes without recursion.
    return std::shared_ptr<Node>(new Node(std::forward<Args>(args)...),
                                 [](Node* node) { deleteNode(node); });
  }
}

// Shows a finished node to torch.autograd.graph.node_creation_hook, where torch has that.
void announce_node(const auto& node) {
  if constexpr (requires { fire_node_creation_hooks(node); }) fire_node_creation_hooks(node);
}

}  // namespace gpuops
