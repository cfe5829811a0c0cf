// Any reduction of messages is, near a given input, a weighted sum along edges. So one such sum and
// the product of an edge's two ends give every derivative, in both modes and to any order.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/ones.h>

#include "ops/scatter/call.h"

namespace gpuops::scatter {

// Edges, and the columns in which each of them counts. Rows lie along dim 0.
struct Flow {
  EdgeTensors edges;
  ContestTensors contest;

  [[nodiscard]] Flow reversed() const {
    return {{edges.target, edges.source, edges.num_targets, edges.num_sources, edges.by_source,
             edges.by_target},
            {contest.rivals, contest.weight, contest.extremes, !contest.is_reversed}};
  }

  // For several calls to share.
  [[nodiscard]] Flow grouped() const {
    Flow flow = *this;
    if (edges.target.defined() && !edges.by_target.defined()) {
      flow.edges.by_target = GroupEdges::call(if_defined(edges.source), edges.target,
                                              edges.num_sources, edges.num_targets);
    }
    return flow;
  }

  [[nodiscard]] at::Tensor sum(const at::Tensor& x, const at::Tensor& weight = {}) const {
    return Carry::call(x, if_defined(edges.source), if_defined(edges.target), edges.num_targets,
                       "sum", if_defined(weight), if_defined(edges.by_target),
                       if_defined(edges.by_source), if_defined(contest.rivals),
                       if_defined(contest.weight), if_defined(contest.extremes),
                       contest.is_reversed);
  }

  [[nodiscard]] at::Tensor dots(const at::Tensor& at_sources, const at::Tensor& at_targets,
                                bool per_head) const {
    return Dots::call(at_sources, at_targets, if_defined(edges.source), if_defined(edges.target),
                      per_head, if_defined(edges.by_target), if_defined(edges.by_source),
                      if_defined(contest.rivals), if_defined(contest.weight),
                      if_defined(contest.extremes), contest.is_reversed);
  }
};

// A reduction as a weighted sum: a mean gives each edge a share, and an extreme divides what its
// winners carry by their number.
class Linearised {
 public:
  // `x`, `weight` and `out` are needed only for an extreme.
  Linearised(Flow flow, Reduce reduce, at::ScalarType dtype, const at::Tensor& x,
             const at::Tensor& weight, const at::Tensor& out)
      : flow_(std::move(flow)), dtype_(dtype) {
    if (reduce == Reduce::kSum) return;
    const EdgeTensors& edges = flow_.edges;
    const auto summed = at::device(edges.target.device()).dtype(at::toOpMathType(dtype));
    if (reduce == Reduce::kMean) {
      const Flow counting{{.target = edges.target,
                           .num_sources = edges.count(),
                           .num_targets = edges.num_targets,
                           .by_target = edges.by_target}};
      const at::Tensor counts = counting.sum(at::ones({}, summed).expand_symint({edges.count()}));
      shares_ = counting.reversed().sum(counts.reciprocal());
      return;
    }
    dtype_ = at::toOpMathType(dtype);
    flow_.contest = {x.detach().to(dtype), weight.defined() ? weight.detach() : weight,
                     out.detach()};
    const at::Tensor one_row = at::ones_symint(x.sym_sizes().slice(1), summed);
    ties_ = flow_.sum(one_row.expand_symint(x.sym_sizes())).clamp_min(1);
  }

  // The gradients of x and of the weight, where `needs` asks for them.
  [[nodiscard]] std::vector<at::Tensor> pull_back(const at::Tensor& grad, const at::Tensor& x,
                                                  const at::Tensor& weight,
                                                  const std::vector<bool>& needs) const {
    const bool needs_weight = needs.size() > 1 && needs[1];
    const Flow back = needs_weight ? flow_.reversed().grouped() : flow_.reversed();
    const at::Tensor carried = ties_.defined() ? grad.to(dtype_) / ties_ : grad;
    std::vector<at::Tensor> grads(needs.size());
    if (needs[0]) grads[0] = back.sum(carried, shared(weight));
    if (needs_weight) grads[1] = shared(back.dots(carried, x.to(dtype_), weight.dim() == 2));
    return grads;
  }

  // Either tangent may be undefined.
  [[nodiscard]] at::Tensor push_forward(const at::Tensor& x, const at::Tensor& x_tangent,
                                        const at::Tensor& weight,
                                        const at::Tensor& weight_tangent) const {
    at::Tensor tangent;
    if (x_tangent.defined()) tangent = flow_.sum(x_tangent.to(dtype_), shared(weight));
    if (weight_tangent.defined()) {
      const at::Tensor term = flow_.sum(x.to(dtype_), shared(weight_tangent));
      tangent = tangent.defined() ? tangent + term : term;
    }
    return ties_.defined() ? tangent / ties_ : tangent;
  }

 private:
  [[nodiscard]] at::Tensor shared(const at::Tensor& of_edges) const {
    if (!shares_.defined()) return of_edges;
    if (!of_edges.defined()) return shares_;
    return of_edges * (of_edges.dim() == 2 ? shares_.unsqueeze(1) : shares_);
  }

  Flow flow_;
  at::ScalarType dtype_;  // of what the flow carries
  at::Tensor shares_;
  at::Tensor ties_;
};

}  // namespace gpuops::scatter
