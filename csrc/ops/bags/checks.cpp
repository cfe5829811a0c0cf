#include "ops/bags/checks.h"

#include "kernels/bags/problem.h"

namespace gpuops::bags {
namespace {

void check_offsets(const char* op, const BagCall& bags, Argument reference) {
  const int64_t rank = bags.indices.dim();
  GPUOPS_CHECK(op, rank == 1 || rank == 2, "indices must be 1-d or 2-d, but has shape ",
               bags.indices.sym_sizes());
  if (!bags.offsets) {
    GPUOPS_CHECK(op, rank == 2, "1-d indices need offsets, but offsets is None. Pass where each ",
                 "bag begins, or 2-d indices with a row for each bag.");
    return;
  }
  GPUOPS_CHECK(op, rank == 1, "offsets must be None for 2-d indices, whose rows are the bags, ",
               "but has shape ", bags.offsets->sym_sizes());
  const Argument offsets{"offsets", *bags.offsets};
  check_rank(op, offsets, 1);
  check_index_dtype(op, offsets);
  check_same_device(op, offsets, reference);
  GPUOPS_CHECK(op, !bags.include_last_offset || holds(bags.offsets->sym_size(0).sym_ge(1)),
               "with include_last_offset, offsets must have at least 1 element, but is empty");
}

const char* mode_name(std::string_view op) { return op == Accumulate::name ? "pooling" : "mode"; }

// `rows` is the tensor whose rows are pooled or shared out.
void check_bags(const char* op, const BagCall& bags, Argument rows, const c10::SymInt& num_rows) {
  const char* mode = mode_name(op);
  GPUOPS_CHECK(op, bags.mode == "sum" || bags.mode == "mean" || bags.is_max(), mode,
               " must be sum, mean or max, but is \"", bags.mode, "\"");
  check_indices(op, {"indices", bags.indices}, rows);
  check_offsets(op, bags, rows);
  check_limit(op, bags.offsets ? "offsets" : "indices", bags.count(), kMaxIdsOrRows, "bags");
  check_id_options(op, num_rows, bags.padding_idx, std::nullopt);
  if (bags.per_sample_weights) {
    GPUOPS_CHECK(op, bags.mode == "sum", "per_sample_weights needs ", mode, " 'sum', but ", mode,
                 " is '", bags.mode, "'");
    const Argument weights{"per_sample_weights", *bags.per_sample_weights};
    GPUOPS_CHECK(op, takes_dtype(weights.tensor, rows.tensor),
                 "per_sample_weights must have the dtype of ", rows.name, ", ",
                 dtype_name(rows.tensor.scalar_type()), ", but is ",
                 dtype_name(weights.tensor.scalar_type()),
                 ". Only float16 and bfloat16 also take float32 weights.");
    check_same_device(op, weights, rows);
    check_same_shape(op, weights, {"indices", bags.indices});
  }
  if (!bags.is_max()) return;
  GPUOPS_CHECK(op, !bags.scale_grad_by_freq, "scale_grad_by_freq needs ", mode,
               " 'sum' or 'mean', but ", mode, " is 'max'");
  const int64_t ids = bags.indices.sym_numel().maybe_as_int().value_or(0);
  GPUOPS_CHECK(op, ids <= kMaxIdsInMaxMode, "with ", mode, " 'max', indices may have at most ",
               kMaxIdsInMaxMode, " ids, but has ", ids);
}

void check_grad_of_bags(const char* op, const at::Tensor& grad, const BagCall& bags,
                        const c10::SymInt& num_rows) {
  check_rank(op, {"grad", grad}, 2);
  check_floating(op, "grad", grad.scalar_type());
  check_bags(op, bags, {"grad", grad}, num_rows);
  GPUOPS_CHECK(op, holds(grad.sym_size(0).sym_eq(bags.count())),
               "grad must have a row for each of the ", bags.count(), " bags, but has shape ",
               grad.sym_sizes());
  if (!bags.max_positions) return;
  GPUOPS_CHECK(op, bags.is_max(), "max_positions needs ", mode_name(op), " 'max', but ",
               mode_name(op), " is '", bags.mode, "'");
  const Argument positions{"max_positions", *bags.max_positions};
  GPUOPS_CHECK(op, positions.tensor.scalar_type() == at::kInt,
               "max_positions must be int32, but is ", dtype_name(positions.tensor.scalar_type()));
  check_same_device(op, positions, {"grad", grad});
  check_same_shape(op, positions, {"grad", grad});
}

}  // namespace

void check_bag(const char* op, const at::Tensor& weight, const BagCall& bags, bool sparse) {
  check_table(op, {"weight", weight});
  check_bags(op, bags, {"weight", weight}, weight.sym_size(0));
  GPUOPS_CHECK(op, !(sparse && bags.is_max()),
               "sparse needs mode 'sum' or 'mean', but mode is 'max'");
}

void check_bag_backward(const at::Tensor& grad, const BagCall& bags, const c10::SymInt& num_rows,
                        std::optional<at::ScalarType> dtype) {
  const char* op = Backward::name;
  if (dtype) check_floating(op, "dtype", *dtype);
  check_num_rows(op, num_rows);
  check_grad_of_bags(op, grad, bags, num_rows);
  GPUOPS_CHECK(op, !bags.is_max() || bags.max_positions,
               "mode 'max' needs max_positions, but it is None. embedding_bag_max returns it.");
}

void check_bag_accumulate(const at::Tensor& table, const at::Tensor& grad, const BagCall& bags,
                          const OptionalTensor& scale) {
  const char* op = Accumulate::name;
  check_table(op, {"table", table});
  check_grad_of_bags(op, grad, bags, table.sym_size(0));
  check_update(op, table, grad, scale);
  const auto check_apart = [&](const char* name, const OptionalTensor& other) {
    if (other) check_no_overlap(op, {"table", table}, {name, *other});
  };
  check_apart("indices", bags.indices);
  check_apart("offsets", bags.offsets);
  check_apart("per_sample_weights", bags.per_sample_weights);
  check_apart("max_positions", bags.max_positions);
}

void check_bag_dots(const at::Tensor& grad, const at::Tensor& weight, const BagCall& bags) {
  const char* op = Dots::name;
  check_table(op, {"weight", weight});
  check_grad_of_bags(op, grad, bags, weight.sym_size(0));
  check_same_dtype(op, {"grad", grad}, {"weight", weight});
  check_same_device(op, {"grad", grad}, {"weight", weight});
  GPUOPS_CHECK(op, holds(grad.sym_size(1).sym_eq(weight.sym_size(1))),
               "grad must be as wide as weight, ", weight.sym_size(1), ", but has shape ",
               grad.sym_sizes());
}

}  // namespace gpuops::bags
