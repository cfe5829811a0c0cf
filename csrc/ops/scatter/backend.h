// The operators, written once over a backend that has these functions:
//
//   static void group(const Caller&, const at::Tensor& target, const Edges&);
//   static void group_between(const at::Tensor& offsets, const Groups&);
//   static void check_given_groups(const Caller&, const Edges&);
//   static void propagate(const Caller&, const at::Tensor& out, const Propagation&);
//   static void softmax(const at::Tensor& out, const Propagation&);
//   static void dots(const at::Tensor& out, const EdgeDots&);
//
// Everything but the indices' values has been checked when they are called, and no result is empty.
#pragma once

#include <ATen/ops/arange.h>

#include "ops/common/results.h"
#include "ops/scatter/checks.h"
#include "ops/scatter/views.h"

namespace gpuops::scatter {

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(Scatter::name, TORCH_FN(scatter));
    m.impl(SegmentReduce::name, TORCH_FN(segment_reduce));
    m.impl(Softmax::name, TORCH_FN(scatter_softmax));
    m.impl(Propagate::name, TORCH_FN(propagate));
    m.impl(GroupEdges::name, TORCH_FN(group_edges));
    m.impl(GroupedSoftmax::name, TORCH_FN(grouped_softmax));
    m.impl(Carry::name, TORCH_FN(carry));
    m.impl(Dots::name, TORCH_FN(dots));
    m.impl(ScatterInto::name, TORCH_FN(scatter_into));
  }

 private:
  static at::Tensor scatter(const at::Tensor& src, const at::Tensor& index, c10::SymInt size,
                            std::string_view reduce, int64_t dim) {
    return reduce_messages({Scatter::name, "src", "index"}, src, dim,
                           {.target = index, .num_targets = std::move(size)}, reduce);
  }

  static at::Tensor propagate(const at::Tensor& x, const at::Tensor& source,
                              const at::Tensor& target, c10::SymInt size, std::string_view reduce,
                              Maybe weight) {
    if (weight) check_floating(Propagate::name, "weight", weight->scalar_type());
    const at::Tensor promoted =
        weight ? x.to(c10::promoteTypes(x.scalar_type(), weight->scalar_type())) : x;
    return reduce_messages({Propagate::name}, promoted, 0,
                           {.source = source, .target = target, .num_targets = std::move(size)},
                           reduce, or_undefined(weight));
  }

  static at::Tensor carry(const at::Tensor& x, Maybe source, Maybe target, c10::SymInt size,
                          std::string_view reduce, Maybe weight, Maybe by_target, Maybe by_source,
                          Maybe rivals, Maybe rival_weight, Maybe extremes, bool is_reversed) {
    GPUOPS_CHECK(Carry::name, reduce == "sum" || (target && !rivals),
                 "reduce must be \"sum\" with rivals or without a target");
    if (weight) {
      check_floating(Carry::name, "weight", weight->scalar_type());
      check_floating(Carry::name, "an x that has a weight", x.scalar_type());
    }
    return reduce_messages({Carry::name}, x, 0,
                           {or_undefined(source), or_undefined(target), 0, std::move(size),
                            or_undefined(by_target), or_undefined(by_source)},
                           reduce, or_undefined(weight),
                           contest_of(rivals, rival_weight, extremes, is_reversed));
  }

  static void scatter_into(const at::Tensor& table, const at::Tensor& src, const at::Tensor& index,
                           std::string_view reduce_name, bool include_self) {
    const Caller caller{ScatterInto::name, "src", "index"};
    const Reduce reduce =
        reduce_name == "prod" ? Reduce::kProduct : parse_reduce(caller.op, reduce_name);
    check_scatter_into(table, src, index);
    const EdgeTensors edges{
        .target = index, .num_sources = src.sym_size(0), .num_targets = table.sym_size(0)};
    check_edges(caller, edges, {"src", src});
    if (wants_only_shapes(table) || src.numel() == 0) return;
    address_to_write(table);
    Views views;
    const Edges listed = grouped(caller, views, edges);
    Propagation job = job_of(views, listed, src, table, 0, reduce);
    job.keeps_empty_rows = true;
    job.includes_out = include_self;
    Backend::propagate(caller, table, job);
  }

  static at::Tensor segment_reduce(const at::Tensor& src, const at::Tensor& offsets,
                                   std::string_view reduce_name, int64_t dim) {
    const Caller caller{SegmentReduce::name, "src"};
    const Reduce reduce = parse_reduce(caller.op, reduce_name);
    dim = check_rows(caller, src, dim, reduce);
    check_offsets(src, offsets);
    at::Tensor out = empty_with_slices(src, dim, offsets.sym_size(0) - 1);
    if (wants_only_shapes(out)) return out;

    const auto count = static_cast<uint32_t>(src.size(dim));
    const auto segments = static_cast<uint32_t>(out.size(dim));
    Views views;
    Edges edges{count, {.num_rows = count}, {.num_rows = segments}};
    views.add_groups(edges, false, empty_groups(src, count, segments, false));
    Backend::group_between(offsets, edges.by_target);
    if (out.numel() > 0)
      Backend::propagate(caller, out, job_of(views, edges, src, out, dim, reduce));
    return out;
  }

  static at::Tensor scatter_softmax(const at::Tensor& src, const at::Tensor& index,
                                    c10::SymInt size, int64_t dim) {
    return softmax(Softmax::name, src, dim, {.target = index, .num_targets = std::move(size)});
  }

  static at::Tensor grouped_softmax(const at::Tensor& src, const at::Tensor& index,
                                    c10::SymInt size, Maybe by_target) {
    return softmax(
        GroupedSoftmax::name, src, 0,
        {.target = index, .num_targets = std::move(size), .by_target = or_undefined(by_target)});
  }

  static at::Tensor group_edges(Maybe source, const at::Tensor& target, c10::SymInt num_sources,
                                c10::SymInt size) {
    const Caller caller{GroupEdges::name};
    const EdgeTensors tensors{or_undefined(source), target, std::move(num_sources),
                              std::move(size)};
    check_edges(caller, tensors, {"target", target});
    at::Tensor groups =
        empty_groups(target, tensors.count(), tensors.num_targets, source.has_value());
    if (wants_only_shapes(groups)) return groups;
    Views views;
    Edges edges = Views::edges(tensors);
    views.add_groups(edges, source.has_value(), groups);
    Backend::group(caller, target, edges);
    return groups;
  }

  static at::Tensor dots(const at::Tensor& x, const at::Tensor& y, Maybe source, Maybe target,
                         bool per_head, Maybe by_target, Maybe by_source, Maybe rivals,
                         Maybe rival_weight, Maybe extremes, bool is_reversed) {
    const Caller caller{Dots::name};
    check_dots(x, y, per_head);
    EdgeTensors edges{or_undefined(source), or_undefined(target),    x.sym_size(0),
                      y.sym_size(0),        or_undefined(by_target), or_undefined(by_source)};
    const ContestTensors contest = contest_of(rivals, rival_weight, extremes, is_reversed);
    check_edges(caller, edges, {"x", x});
    check_contest(caller.op, contest, x, edges);
    at::SymDimVector shape{edges.count()};
    if (per_head) shape.push_back(x.sym_size(1));
    at::Tensor out = empty_beside(x, shape, at::toOpMathType(x.scalar_type()));
    if (wants_only_shapes(out) || out.numel() == 0) return out;

    if (!target) edges.target = at::arange(out.size(0), source->options().dtype(at::kLong));
    Views views;
    const int64_t heads = per_head ? x.size(1) : 1;
    Backend::dots(out, {.edges = grouped(caller, views, edges),
                        .heads = heads,
                        .head_width = width_of(x, 0) / heads,
                        .x = views.gathered_slices(x, 0, out.size(0)),
                        .y = views.gathered_slices(y, 0, out.size(0)),
                        .contest = views.contest(contest),
                        .out = address_to_write(out)});
    return out;
  }

  // `edges` lacks its number of sources.
  static at::Tensor reduce_messages(const Caller& caller, const at::Tensor& x, int64_t dim,
                                    EdgeTensors edges, std::string_view reduce_name,
                                    const at::Tensor& weight = {},
                                    const ContestTensors& contest = {}) {
    const Reduce reduce = parse_reduce(caller.op, reduce_name);
    dim = check_rows(caller, x, dim, reduce);
    edges.num_sources = x.sym_size(dim);
    check_edges(caller, edges, {caller.rows, x});
    check_weight(caller.op, {"weight", weight}, x, edges.count());
    check_contest(caller.op, contest, x, edges);
    at::Tensor out = empty_with_slices(x, dim, edges.num_targets);
    if (wants_only_shapes(out)) return out;

    Views views;
    const Edges listed = grouped(caller, views, edges);
    if (out.numel() == 0) return out;
    Propagation job = job_of(views, listed, x, out, dim, reduce);
    job.weights = views.weights(weight, x);
    job.contest = views.contest(contest);
    job.only_copies = !job.is_grouped() && !weight.defined() && !contest.rivals.defined();
    Backend::propagate(caller, out, job);
    return out;
  }

  static at::Tensor softmax(const char* op, const at::Tensor& src, int64_t dim, EdgeTensors edges) {
    const Caller caller{op, "src", "index"};
    check_floating(op, "src", src.scalar_type());
    dim = check_rows(caller, src, dim, Reduce::kSum);
    edges.num_sources = src.sym_size(dim);
    check_edges(caller, edges, {"src", src});
    at::Tensor out = empty_beside(src, src.sym_sizes(), src.scalar_type());
    if (wants_only_shapes(out) || out.numel() == 0) return out;
    Views views;
    const Edges listed = grouped(caller, views, edges);
    Propagation job = job_of(views, listed, src, out, dim, Reduce::kSum);
    job.keeps_empty_rows = true;
    Backend::softmax(out, job);
    return out;
  }

  static Edges grouped(const Caller& caller, Views& views, const EdgeTensors& tensors) {
    Edges edges = Views::edges(tensors);
    const bool has_sources = tensors.source.defined();
    if (!tensors.target.defined()) return edges;
    if (tensors.by_target.defined()) {
      views.add_groups(edges, has_sources, tensors.by_target);
      Backend::check_given_groups(caller, edges);
    } else {
      views.add_groups(edges, has_sources,
                       empty_groups(tensors.target, edges.count, tensors.num_targets, has_sources));
      Backend::group(caller, tensors.target, edges);
    }
    return edges;
  }

  static Propagation job_of(Views& views, const Edges& edges, const at::Tensor& x,
                            const at::Tensor& out, int64_t dim, Reduce reduce) {
    // As in PyTorch, a sum of bools is whether any is true.
    const bool is_any = x.scalar_type() == at::kBool && reduce == Reduce::kSum;
    return {.edges = edges,
            .width = width_of(x, dim),
            .x = views.gathered_slices(x, dim, edges.count),
            .reduce = is_any ? Reduce::kMax : reduce,
            .out = views.slices(out, dim)};
  }

  static int64_t width_of(const at::Tensor& rows, int64_t dim) {
    return c10::multiply_integers(rows.sizes().slice(0, dim)) *
           c10::multiply_integers(rows.sizes().slice(dim + 1));
  }

  static at::Tensor empty_with_slices(const at::Tensor& like, int64_t dim, c10::SymInt count) {
    at::SymDimVector shape(like.sym_sizes());
    shape[dim] = std::move(count);
    return empty_beside(like, shape, like.scalar_type());
  }

  static at::Tensor empty_groups(const at::Tensor& beside, const c10::SymInt& edges,
                                 const c10::SymInt& num_targets, bool has_sources) {
    return empty_beside(beside, {groups_size(edges, num_targets, has_sources)}, at::kInt);
  }
};

}  // namespace gpuops::scatter
