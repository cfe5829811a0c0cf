#include "ops/scatter/checks.h"

#include <ATen/OpMathType.h>

namespace gpuops::scatter {
namespace {

void check_index_list(const char* op, Argument list, Argument device_of) {
  check_rank(op, list, 1);
  check_index_dtype(op, list);
  check_same_device(op, list, device_of);
  check_limit(op, list.name, list.tensor.sym_size(0), kMaxIdsOrRows, "elements");
}

void check_size(const char* op, const char* name, const c10::SymInt& size) {
  GPUOPS_CHECK(op, holds(size.sym_ge(0)), name, " must not be negative, but is ", size);
  check_limit(op, name, size, kMaxIdsOrRows, "slices");
}

void check_groups(const char* op, Argument groups, const c10::SymInt& size, Argument device_of) {
  if (!groups.tensor.defined()) return;
  check_same_device(op, groups, device_of);
  GPUOPS_CHECK(op,
               groups.tensor.scalar_type() == at::kInt && groups.tensor.dim() == 1 &&
                   holds(groups.tensor.sym_size(0).sym_ge(size)),
               groups.name, " must be what _group_edges returns for these edges, int32 of shape [",
               size, "], but is ", dtype_name(groups.tensor.scalar_type()), " of shape ",
               groups.tensor.sym_sizes());
}

// It has the columns of x.
void check_like_rows(const char* op, Argument rows, const c10::SymInt& count, const at::Tensor& x) {
  check_same_device(op, rows, {"x", x});
  at::SymDimVector shape(x.sym_sizes());
  shape[0] = count;
  GPUOPS_CHECK(op, std::ranges::equal(rows.tensor.sym_sizes(), shape, is_equal), rows.name,
               " must have shape ", c10::SymIntArrayRef(shape), ", but has shape ",
               rows.tensor.sym_sizes());
}

}  // namespace

int64_t check_rows(const Caller& caller, const at::Tensor& rows, int64_t dim, Reduce reduce) {
  const int64_t rank = rows.dim();
  check_real_dtype(caller.op, caller.rows, rows.scalar_type());
  GPUOPS_CHECK(caller.op, rows.is_floating_point() || reduce != Reduce::kMean, "a mean needs ",
               caller.rows, " in a floating-point dtype, but it is ",
               dtype_name(rows.scalar_type()));
  GPUOPS_CHECK(caller.op, rank > 0, caller.rows, " must have at least one dim, but is 0-d");
  TORCH_CHECK_INDEX(-rank <= dim && dim < rank, "gpuops::", caller.op, ": dim must be from ", -rank,
                    " to ", rank - 1, " for ", caller.rows, " of shape ", rows.sym_sizes(),
                    ", but is ", dim);
  check_limit(caller.op, caller.rows, rows.sym_size(dim), kMaxIdsOrRows, "slices");
  return dim < 0 ? dim + rank : dim;
}

void check_edges(const Caller& caller, const EdgeTensors& edges, Argument device_of) {
  const char* op = caller.op;
  const bool has_source = edges.source.defined();
  const bool has_target = edges.target.defined();
  GPUOPS_CHECK(op, has_source || has_target, "source and target must not both be None");
  if (has_source) check_index_list(op, {"source", edges.source}, device_of);
  if (has_target) check_index_list(op, {caller.target, edges.target}, device_of);
  check_size(op, "size", edges.num_targets);
  check_size(op, "num_sources", edges.num_sources);

  const c10::SymInt count = edges.count();
  if (!has_source) {
    GPUOPS_CHECK(op, is_equal(count, edges.num_sources), caller.target,
                 " must have an element for each of the ", edges.num_sources, " slices of ",
                 caller.rows, ", but has shape ", edges.target.sym_sizes());
  } else if (!has_target) {
    GPUOPS_CHECK(op, is_equal(count, edges.num_targets), "without a target, size must be the ",
                 "length of source, ", count, ", but is ", edges.num_targets);
  } else {
    check_same_shape(op, {caller.target, edges.target}, {"source", edges.source});
  }
  check_groups(op, {"by_target", edges.by_target},
               groups_size(count, edges.num_targets, has_source), device_of);
  check_groups(op, {"by_source", edges.by_source},
               groups_size(count, edges.num_sources, has_target), device_of);
}

void check_offsets(const at::Tensor& src, const at::Tensor& offsets) {
  check_index_list(SegmentReduce::name, {"offsets", offsets}, {"src", src});
  GPUOPS_CHECK(SegmentReduce::name, holds(offsets.sym_size(0).sym_gt(0)),
               "offsets must have one element more than there are segments, but is empty");
}

void check_weight(const char* op, Argument weight, const at::Tensor& x, const c10::SymInt& edges) {
  const at::Tensor& tensor = weight.tensor;
  if (!tensor.defined()) return;
  check_same_device(op, weight, {"x", x});
  check_floating(op, weight.name, tensor.scalar_type());
  const bool per_head =
      tensor.dim() == 2 && x.dim() == 3 && is_equal(tensor.sym_size(1), x.sym_size(1));
  GPUOPS_CHECK(op, (tensor.dim() == 1 || per_head) && is_equal(tensor.sym_size(0), edges),
               weight.name, " must be [edges], or [edges, heads] for an x of [nodes, heads, ",
               "width]. There are ", edges, " edges and x has shape ", x.sym_sizes(), ", but ",
               weight.name, " has shape ", tensor.sym_sizes());
}

void check_contest(const char* op, const ContestTensors& contest, const at::Tensor& x,
                   const EdgeTensors& edges) {
  GPUOPS_CHECK(op, contest.rivals.defined() == contest.extremes.defined(),
               "rivals and extremes must be given together");
  if (!contest.rivals.defined()) return;
  const auto [of_rivals, of_extremes] = contest.is_reversed
                                            ? std::pair(edges.num_targets, edges.num_sources)
                                            : std::pair(edges.num_sources, edges.num_targets);
  check_like_rows(op, {"rivals", contest.rivals}, of_rivals, x);
  check_like_rows(op, {"extremes", contest.extremes}, of_extremes, x);
  check_floating(op, "rivals", contest.rivals.scalar_type());
  check_same_dtype(op, {"extremes", contest.extremes}, {"rivals", contest.rivals});
  check_weight(op, {"rival_weight", contest.weight}, x, edges.count());
  const at::ScalarType summed = at::toOpMathType(contest.rivals.scalar_type());
  GPUOPS_CHECK(op, x.scalar_type() == summed, "x must be ", dtype_name(summed),
               " for these rivals, but is ", dtype_name(x.scalar_type()));
}

void check_scatter_into(const at::Tensor& table, const at::Tensor& src, const at::Tensor& index) {
  const char* op = ScatterInto::name;
  check_rank(op, {"table", table}, 2);
  check_rank(op, {"src", src}, 2);
  check_floating(op, "table", table.scalar_type());
  check_same_dtype(op, {"src", src}, {"table", table});
  check_same_device(op, {"src", src}, {"table", table});
  check_same_device(op, {"index", index}, {"table", table});
  GPUOPS_CHECK(op, is_equal(src.sym_size(1), table.sym_size(1)), "src must be as wide as table, ",
               table.sym_size(1), ", but has shape ", src.sym_sizes());
  check_no_self_overlap(op, {"table", table});
  check_no_overlap(op, {"table", table}, {"src", src});
  check_no_overlap(op, {"table", table}, {"index", index});
}

void check_dots(const at::Tensor& x, const at::Tensor& y, bool per_head) {
  check_floating(Dots::name, "x", x.scalar_type());
  check_same_dtype(Dots::name, {"y", y}, {"x", x});
  GPUOPS_CHECK(Dots::name, x.dim() > 0 && y.dim() > 0, "x and y must have at least one dim");
  if (per_head) check_rank(Dots::name, {"x", x}, 3);
  check_like_rows(Dots::name, {"y", y}, y.sym_size(0), x);
}

}  // namespace gpuops::scatter
