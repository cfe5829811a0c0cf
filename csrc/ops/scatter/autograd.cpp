#include "ops/common/autograd.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/searchsorted.h>

#include "ops/scatter/flow.h"

namespace gpuops::scatter {
namespace {

at::Tensor rows_of(const at::Tensor& tensor, int64_t dim) {
  return tensor.defined() && dim != 0 ? tensor.movedim(dim, 0) : tensor;
}

at::Tensor along(int64_t dim, const at::Tensor& rows) {
  return rows.defined() && dim != 0 ? rows.movedim(0, dim) : rows;
}

at::Tensor only_if(bool is_needed, const at::Tensor& tensor) {
  return is_needed ? tensor : at::Tensor();
}

// A node saves a Flow as its members, which come first in a formula's arguments.
template <auto kFormula, typename... Saved>
variable_list with_flow(const Upstream& upstream, const at::Tensor& source,
                        const at::Tensor& target, const c10::SymInt& num_sources,
                        const c10::SymInt& num_targets, const at::Tensor& by_target,
                        const at::Tensor& by_source, const at::Tensor& rivals,
                        const at::Tensor& rival_weight, const at::Tensor& extremes,
                        bool is_reversed, const Saved&... saved) {
  return kFormula(upstream,
                  {{source, target, num_sources, num_targets, by_target, by_source},
                   {rivals, rival_weight, extremes, is_reversed}},
                  saved...);
}

template <auto kFormula, typename... Saved>
void record_with_flow(const char* name, const variable_list& inputs, const at::Tensor& out,
                      const Flow& flow, const Saved&... saved) {
  const auto& [edges, contest] = flow;
  record_backward<with_flow<kFormula, Saved...>>(
      name, inputs, {out}, edges.source, edges.target, edges.num_sources, edges.num_targets,
      edges.by_target, edges.by_source, contest.rivals, contest.weight, contest.extremes,
      contest.is_reversed, saved...);
}

// ---- scatter and propagate

variable_list messages_formula(const Upstream& upstream, const Flow& flow, int64_t reduce,
                               int64_t dim, const at::Tensor& x, const at::Tensor& weight,
                               const at::Tensor& out) {
  const at::Tensor grad = rows_of(upstream.grads[0], dim);
  const Linearised linear(flow, static_cast<Reduce>(reduce), grad.scalar_type(), rows_of(x, dim),
                          weight, rows_of(out, dim));
  variable_list grads = linear.pull_back(grad, x, weight, upstream.needs);
  grads[0] = along(dim, grads[0]);
  return grads;
}

// `flow` lacks its number of sources.
at::Tensor differentiate_messages(const char* name, at::Tensor out, Flow flow,
                                  std::string_view reduce_name, int64_t dim, const at::Tensor& x,
                                  const at::Tensor& weight = {}) {
  const Reduce reduce = parse_reduce(name, reduce_name);
  flow.edges.num_sources = x.sym_size(dim);
  if (needs_backward(x, weight)) {
    record_with_flow<messages_formula>(name, {x, weight}, out, flow, static_cast<int64_t>(reduce),
                                       dim,
                                       only_if(is_extreme(reduce) || needs_backward(weight), x),
                                       weight, only_if(is_extreme(reduce), out));
  }
  const at::Tensor weight_tangent = weight.defined() ? tangent_of(weight) : weight;
  if (has_tangent(x) || weight_tangent.defined()) {
    const at::Tensor rows = rows_of(without_tangent(x), dim);
    const at::Tensor factor = weight.defined() ? without_tangent(weight) : weight;
    const Linearised linear(flow.grouped(), reduce, out.scalar_type(), rows, factor,
                            rows_of(out, dim));
    const at::Tensor tangent =
        linear.push_forward(rows, rows_of(tangent_of(x), dim), factor, weight_tangent);
    set_tangent(out, along(dim, tangent).to(out.scalar_type()));
  }
  return out;
}

at::Tensor scatter_autograd(c10::DispatchKeySet keys, const at::Tensor& src,
                            const at::Tensor& index, c10::SymInt size, std::string_view reduce,
                            int64_t dim) {
  return differentiate_messages("GpuopsScatterBackward",
                                below_autograd<Scatter>(keys, src, index, size, reduce, dim),
                                {{.target = index, .num_targets = size}}, reduce, dim, src);
}

at::Tensor propagate_autograd(c10::DispatchKeySet keys, const at::Tensor& x,
                              const at::Tensor& source, const at::Tensor& target, c10::SymInt size,
                              std::string_view reduce, Maybe weight) {
  return differentiate_messages(
      "GpuopsPropagateBackward",
      below_autograd<Propagate>(keys, x, source, target, size, reduce, weight),
      {{.source = source, .target = target, .num_targets = size}}, reduce, 0, x,
      or_undefined(weight));
}

at::Tensor carry_autograd(c10::DispatchKeySet keys, const at::Tensor& x, Maybe source, Maybe target,
                          c10::SymInt size, std::string_view reduce, Maybe weight, Maybe by_target,
                          Maybe by_source, Maybe rivals, Maybe rival_weight, Maybe extremes,
                          bool is_reversed) {
  return differentiate_messages(
      "GpuopsPropagateBackward",
      below_autograd<Carry>(keys, x, source, target, size, reduce, weight, by_target, by_source,
                            rivals, rival_weight, extremes, is_reversed),
      {{or_undefined(source), or_undefined(target), 0, size, or_undefined(by_target),
        or_undefined(by_source)},
       contest_of(rivals, rival_weight, extremes, is_reversed)},
      reduce, 0, x, or_undefined(weight));
}

// ---- segment_reduce: a scatter with one more slot at each end, for the slices in no segment

at::Tensor with_end_slots(const at::Tensor& rows) {
  if (!rows.defined()) return rows;
  at::DimVector padding(2 * rows.dim() - 2, 0);
  padding.append({1, 1});
  return at::constant_pad_nd(rows, padding);
}

Linearised linearised_segments(const at::Tensor& offsets, const c10::SymInt& slices, Reduce reduce,
                               at::ScalarType dtype, const at::Tensor& src, const at::Tensor& out) {
  const at::Tensor bounds = offsets.to(at::kLong).contiguous();
  const at::Tensor slots = at::searchsorted(bounds, at::arange(slices, bounds.options()),
                                            /*out_int32=*/false, /*right=*/true);
  const Flow flow{{.target = slots, .num_sources = slices, .num_targets = offsets.sym_size(0) + 1}};
  return {flow, reduce, dtype, src, {}, with_end_slots(out)};
}

variable_list segments_formula(const Upstream& upstream, const at::Tensor& offsets,
                               const c10::SymInt& slices, int64_t reduce, int64_t dim,
                               const at::Tensor& src, const at::Tensor& out) {
  const at::Tensor grad = with_end_slots(rows_of(upstream.grads[0], dim));
  const Linearised linear =
      linearised_segments(offsets, slices, static_cast<Reduce>(reduce), grad.scalar_type(),
                          rows_of(src, dim), rows_of(out, dim));
  return {along(dim, linear.pull_back(grad, {}, {}, upstream.needs)[0])};
}

at::Tensor segments_autograd(c10::DispatchKeySet keys, const at::Tensor& src,
                             const at::Tensor& offsets, std::string_view reduce_name, int64_t dim) {
  at::Tensor out = below_autograd<SegmentReduce>(keys, src, offsets, reduce_name, dim);
  const Reduce reduce = parse_reduce(SegmentReduce::name, reduce_name);
  if (needs_backward(src)) {
    record_backward<segments_formula>("GpuopsSegmentReduceBackward", {src}, {out}, offsets,
                                      src.sym_size(dim), static_cast<int64_t>(reduce), dim,
                                      only_if(is_extreme(reduce), src),
                                      only_if(is_extreme(reduce), out));
  }
  if (has_tangent(src)) {
    const at::Tensor tangent =
        linearised_segments(offsets, src.sym_size(dim), reduce, out.scalar_type(),
                            rows_of(without_tangent(src), dim), rows_of(out, dim))
            .push_forward({}, rows_of(tangent_of(src), dim), {}, {});
    set_tangent(out, along(dim, tangent.slice(0, 1, -1)).to(out.scalar_type()).contiguous());
  }
  return out;
}

// ---- The softmax, whose Jacobian is symmetric

at::Tensor times_softmax_jacobian(const at::Tensor& vector, const at::Tensor& index,
                                  const c10::SymInt& size, const at::Tensor& by_target, int64_t dim,
                                  const at::Tensor& out) {
  const Flow flow{{.target = index,
                   .num_sources = index.sym_size(0),
                   .num_targets = size,
                   .by_target = by_target}};
  const at::Tensor shares = rows_of(out, dim).to(at::toOpMathType(out.scalar_type()));
  const at::Tensor weighted = shares * rows_of(vector, dim);
  const at::Tensor totals = flow.reversed().sum(flow.sum(weighted));
  return along(dim, weighted.addcmul(shares, totals, -1)).to(out.scalar_type());
}

variable_list softmax_formula(const Upstream& upstream, const at::Tensor& index,
                              const c10::SymInt& size, const at::Tensor& by_target, int64_t dim,
                              const at::Tensor& out) {
  return {times_softmax_jacobian(upstream.grads[0], index, size, by_target, dim, out)};
}

at::Tensor differentiate_softmax(at::Tensor out, const at::Tensor& src, const at::Tensor& index,
                                 const c10::SymInt& size, int64_t dim,
                                 const at::Tensor& by_target) {
  const auto push_forward = [&] {
    if (!has_tangent(src)) return;
    set_tangent(out, times_softmax_jacobian(tangent_of(src), index, size, by_target, dim, out));
  };
  if (needs_backward(src)) {
    record_backward_around<softmax_formula>(push_forward, "GpuopsScatterSoftmaxBackward", {src},
                                            {out}, index, size, by_target, dim, out);
  } else {
    push_forward();
  }
  return out;
}

at::Tensor softmax_autograd(c10::DispatchKeySet keys, const at::Tensor& src,
                            const at::Tensor& index, c10::SymInt size, int64_t dim) {
  return differentiate_softmax(below_autograd<Softmax>(keys, src, index, size, dim), src, index,
                               size, dim, {});
}

at::Tensor grouped_softmax_autograd(c10::DispatchKeySet keys, const at::Tensor& src,
                                    const at::Tensor& index, c10::SymInt size, Maybe by_target) {
  return differentiate_softmax(below_autograd<GroupedSoftmax>(keys, src, index, size, by_target),
                               src, index, size, 0, or_undefined(by_target));
}

// ---- The dots

variable_list dots_formula(const Upstream& upstream, const Flow& flow, const at::Tensor& x,
                           const at::Tensor& y) {
  const at::Tensor& grad = upstream.grads[0];
  return {upstream.needs[0] ? flow.reversed().sum(y, grad) : at::Tensor(),
          upstream.needs[1] ? flow.sum(x, grad) : at::Tensor()};
}

at::Tensor dots_autograd(c10::DispatchKeySet keys, const at::Tensor& x, const at::Tensor& y,
                         Maybe source, Maybe target, bool per_head, Maybe by_target,
                         Maybe by_source, Maybe rivals, Maybe rival_weight, Maybe extremes,
                         bool is_reversed) {
  at::Tensor out = below_autograd<Dots>(keys, x, y, source, target, per_head, by_target, by_source,
                                        rivals, rival_weight, extremes, is_reversed);
  const Flow flow{{or_undefined(source), or_undefined(target), x.sym_size(0), y.sym_size(0),
                   or_undefined(by_target), or_undefined(by_source)},
                  contest_of(rivals, rival_weight, extremes, is_reversed)};
  if (needs_backward(x, y)) {
    record_with_flow<dots_formula>("GpuopsEdgeDotsBackward", {x, y}, out, flow, x, y);
  }
  at::Tensor tangent;
  if (has_tangent(x)) tangent = flow.dots(tangent_of(x), without_tangent(y), per_head);
  if (has_tangent(y)) {
    const at::Tensor term = flow.dots(without_tangent(x), tangent_of(y), per_head);
    tangent = tangent.defined() ? tangent + term : term;
  }
  if (tangent.defined()) set_tangent(out, tangent);
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, Autograd, m) {
  m.impl(Scatter::name, scatter_autograd);
  m.impl(SegmentReduce::name, segments_autograd);
  m.impl(Softmax::name, softmax_autograd);
  m.impl(Propagate::name, propagate_autograd);
  m.impl(GroupEdges::name, torch::CppFunction::makeFallthrough());
  m.impl(GroupedSoftmax::name, grouped_softmax_autograd);
  m.impl(Carry::name, carry_autograd);
  m.impl(Dots::name, dots_autograd);
}

}  // namespace gpuops::scatter
