// The scatter operators as callers see them: schemas and C++ functions.

#include <string>

#include "ops/scatter/operators.h"

namespace gpuops::scatter {

TORCH_LIBRARY_FRAGMENT(gpuops, m) {
  define_operator(
      m,
      "scatter(Tensor src, Tensor index, SymInt size, str reduce=\"sum\", *, int dim=0) -> Tensor");
  define_operator(
      m, "segment_reduce(Tensor src, Tensor offsets, str reduce=\"sum\", *, int dim=0) -> Tensor");
  define_operator(m,
                  "scatter_softmax(Tensor src, Tensor index, SymInt size, *, int dim=0) -> Tensor");
  define_operator(m,
                  "propagate(Tensor x, Tensor source, Tensor target, SymInt size, "
                  "str reduce=\"sum\", *, Tensor? weight=None) -> Tensor");

  // The result is int32, and exported programs may hold it, so its layout is fixed: the position
  // and the target of each edge in sorted order, `size + 1` offsets into those, and then, with a
  // `source`, the source of each.
  define_operator(
      m, "_group_edges(Tensor? source, Tensor target, SymInt num_sources, SymInt size) -> Tensor");
  define_operator(m,
                  "_scatter_softmax(Tensor src, Tensor index, SymInt size, "
                  "Tensor? by_target=None) -> Tensor");

  // It changes only the rows of `table` that `index` names, and also takes "prod".
  define_operator(m,
                  "_scatter_into_(Tensor(a!) table, Tensor src, Tensor index, str reduce, "
                  "bool include_self) -> ()");

  // These two are each other's derivatives. Without a `source` edge i leaves row i, and without a
  // `target` it enters row i. `by_target` and `by_source` come from _group_edges, and only save
  // time. The last four are a Contest.
  const std::string edges =
      "Tensor? by_target=None, Tensor? by_source=None, Tensor? rivals=None, "
      "Tensor? rival_weight=None, Tensor? extremes=None, bool is_reversed=False) -> Tensor";
  define_operator(m,
                  "_propagate(Tensor x, Tensor? source, Tensor? target, SymInt size, "
                  "str reduce=\"sum\", Tensor? weight=None, " +
                      edges);
  define_operator(
      m, "_edge_dots(Tensor x, Tensor y, Tensor? source, Tensor? target, bool per_head, " + edges);
}

}  // namespace gpuops::scatter

namespace gpuops::ops {

at::Tensor scatter(const at::Tensor& src, const at::Tensor& index, c10::SymInt size,
                   std::string_view reduce, int64_t dim) {
  return scatter::Scatter::call(src, index, std::move(size), reduce, dim);
}

at::Tensor segment_reduce(const at::Tensor& src, const at::Tensor& offsets, std::string_view reduce,
                          int64_t dim) {
  return scatter::SegmentReduce::call(src, offsets, reduce, dim);
}

at::Tensor scatter_softmax(const at::Tensor& src, const at::Tensor& index, c10::SymInt size,
                           int64_t dim) {
  return scatter::Softmax::call(src, index, std::move(size), dim);
}

at::Tensor propagate(const at::Tensor& x, const at::Tensor& source, const at::Tensor& target,
                     c10::SymInt size, std::string_view reduce, const OptionalTensor& weight) {
  return scatter::Propagate::call(x, source, target, std::move(size), reduce, weight);
}

}  // namespace gpuops::ops
