#include "ops/embedding/checks.h"

#include <algorithm>
#include <string_view>

#include "kernels/segments/problem.h"
#include "ops/common/checks.h"

namespace gpuops::embedding {
namespace {

void check_table(const char* op, Argument table) {
  check_rank(op, table, 2);
  check_floating(op, table.name, table.tensor.scalar_type());
  check_limit(op, table.name, table.tensor.sym_size(0), kMaxIdsOrRows, "rows");
}

void check_num_rows(const char* op, const c10::SymInt& num_rows) {
  GPUOPS_CHECK(op, holds(num_rows.sym_ge(0)), "num_rows must not be negative, but is ", num_rows);
  check_limit(op, "the table of num_rows", num_rows, kMaxIdsOrRows, "rows");
}

void check_indices(const char* op, Argument indices, Argument reference) {
  check_index_dtype(op, indices);
  check_same_device(op, indices, reference);
  check_limit(op, indices.name, indices.tensor.sym_numel(), kMaxIdsOrRows, "ids");
}

void check_id_options(const char* op, const c10::SymInt& num_rows, const OptionalId& padding_idx,
                      const OptionalId& row_offset) {
  if (row_offset) {
    GPUOPS_CHECK(op, holds(row_offset->sym_ge(0)), "row_offset must not be negative, but is ",
                 *row_offset);
  }
  if (!padding_idx) return;
  GPUOPS_CHECK(op, holds(padding_idx->sym_ge(0)), "padding_idx must not be negative, but is ",
               *padding_idx, ". Pass None for no padding, or count rows from the start.");
  // A shard's padding row may lie in another shard.
  GPUOPS_CHECK(op, row_offset || holds(padding_idx->sym_lt(num_rows)),
               "padding_idx must be below the number of rows, ", num_rows, ", but is ",
               *padding_idx);
}

void check_grad_shape(const char* op, const at::Tensor& grad, const at::Tensor& indices) {
  bool matches = grad.dim() == indices.dim() + 1;
  for (int64_t dim = 0; matches && dim < indices.dim(); ++dim) {
    matches = holds(grad.sym_size(dim).sym_eq(indices.sym_size(dim)));
  }
  GPUOPS_CHECK(op, matches, "grad must have the shape of indices, ", indices.sym_sizes(),
               ", and one more dim, but has shape ", grad.sym_sizes());
}

// What the in-place operators share. `grad` is known to have a last dim.
void check_update(const char* op, const at::Tensor& table, const at::Tensor& grad,
                  const OptionalTensor& scale) {
  check_floating(op, "grad", grad.scalar_type());
  check_same_device(op, {"grad", grad}, {"table", table});
  GPUOPS_CHECK(op, takes_dtype(table, grad), "grad must have the dtype of table, ",
               dtype_name(table.scalar_type()), ", but is ", dtype_name(grad.scalar_type()),
               ". Only a float32 table also takes float16 and bfloat16.");
  GPUOPS_CHECK(op, holds(grad.sym_size(-1).sym_eq(table.sym_size(1))),
               "grad must be as wide as table, ", table.sym_size(1), ", but has shape ",
               grad.sym_sizes());
  if (scale) {
    check_rank(op, {"scale", *scale}, 0);
    check_floating(op, "scale", scale->scalar_type());
    check_same_device(op, {"scale", *scale}, {"table", table});
  }
  if (table.is_meta()) return;
  check_no_self_overlap(op, {"table", table});
  check_no_overlap(op, {"table", table}, {"grad", grad});
  if (scale) check_no_overlap(op, {"table", table}, {"scale", *scale});
}

void check_indices_of_update(const char* op, Argument indices, const at::Tensor& table) {
  check_indices(op, indices, {"table", table});
  if (!table.is_meta()) check_no_overlap(op, {"table", table}, indices);
}

void check_same_shape(const char* op, Argument argument, Argument reference) {
  const c10::SymIntArrayRef shape = argument.tensor.sym_sizes();
  const c10::SymIntArrayRef wanted = reference.tensor.sym_sizes();
  const auto is_equal = [](const auto& a, const auto& b) { return holds(a.sym_eq(b)); };
  GPUOPS_CHECK(op, std::ranges::equal(shape, wanted, is_equal), argument.name,
               " must have the shape of ", reference.name, ", ", wanted, ", but has shape ", shape);
}

void check_same_dtype(const char* op, Argument argument, Argument reference) {
  const at::ScalarType dtype = argument.tensor.scalar_type();
  const at::ScalarType wanted = reference.tensor.scalar_type();
  GPUOPS_CHECK(op, dtype == wanted, argument.name, " must have the dtype of ", reference.name, ", ",
               dtype_name(wanted), ", but is ", dtype_name(dtype));
}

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

const char* mode_name(std::string_view op) { return op == kBagAccumulate ? "pooling" : "mode"; }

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

void check_embedding(const at::Tensor& weight, const at::Tensor& indices,
                     const OptionalId& padding_idx, const OptionalId& row_offset) {
  check_table(kEmbedding, {"weight", weight});
  check_indices(kEmbedding, {"indices", indices}, {"weight", weight});
  check_id_options(kEmbedding, weight.sym_size(0), padding_idx, row_offset);
}

void check_backward(const at::Tensor& grad, const at::Tensor& indices, const c10::SymInt& num_rows,
                    const OptionalId& padding_idx, std::optional<at::ScalarType> dtype,
                    const OptionalId& row_offset) {
  check_floating(kBackward, "grad", grad.scalar_type());
  if (dtype) check_floating(kBackward, "dtype", *dtype);
  check_indices(kBackward, {"indices", indices}, {"grad", grad});
  check_grad_shape(kBackward, grad, indices);
  check_num_rows(kBackward, num_rows);
  check_id_options(kBackward, num_rows, padding_idx, row_offset);
}

void check_accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                      const OptionalId& padding_idx, const OptionalTensor& scale,
                      const OptionalId& row_offset) {
  check_table(kAccumulate, {"table", table});
  check_indices_of_update(kAccumulate, {"indices", indices}, table);
  check_grad_shape(kAccumulate, grad, indices);
  check_update(kAccumulate, table, grad, scale);
  check_id_options(kAccumulate, table.sym_size(0), padding_idx, row_offset);
}

void check_accumulate_sorted(const at::Tensor& table, const at::Tensor& grad,
                             const at::Tensor& sorted_indices, const OptionalTensor& positions,
                             const OptionalTensor& scale) {
  const char* op = kAccumulateSorted;
  check_table(op, {"table", table});
  check_rank(op, {"sorted_indices", sorted_indices}, 1);
  check_indices_of_update(op, {"sorted_indices", sorted_indices}, table);
  check_rank(op, {"grad", grad}, 2);
  check_limit(op, "grad", grad.sym_size(0), kMaxIdsOrRows, "rows");
  check_update(op, table, grad, scale);

  const c10::SymInt ids = sorted_indices.sym_size(0);
  if (positions) {
    check_rank(op, {"positions", *positions}, 1);
    check_indices_of_update(op, {"positions", *positions}, table);
    GPUOPS_CHECK(op, holds(positions->sym_size(0).sym_eq(ids)),
                 "positions must be as long as sorted_indices, ", ids, ", but has shape ",
                 positions->sym_sizes());
  } else {
    GPUOPS_CHECK(op, holds(grad.sym_size(0).sym_eq(ids)),
                 "without positions, grad must have a row for each of the ", ids,
                 " sorted_indices, but has shape ", grad.sym_sizes());
  }
}

void check_bag(const char* op, const at::Tensor& weight, const BagCall& bags, bool sparse) {
  check_table(op, {"weight", weight});
  check_bags(op, bags, {"weight", weight}, weight.sym_size(0));
  GPUOPS_CHECK(op, !(sparse && bags.is_max()),
               "sparse needs mode 'sum' or 'mean', but mode is 'max'");
}

void check_bag_backward(const at::Tensor& grad, const BagCall& bags, const c10::SymInt& num_rows,
                        std::optional<at::ScalarType> dtype) {
  const char* op = kBagBackward;
  if (dtype) check_floating(op, "dtype", *dtype);
  check_num_rows(op, num_rows);
  check_grad_of_bags(op, grad, bags, num_rows);
  GPUOPS_CHECK(op, !bags.is_max() || bags.max_positions,
               "mode 'max' needs max_positions, but it is None. embedding_bag_max returns it.");
}

void check_bag_accumulate(const at::Tensor& table, const at::Tensor& grad, const BagCall& bags,
                          const OptionalTensor& scale) {
  const char* op = kBagAccumulate;
  check_table(op, {"table", table});
  check_grad_of_bags(op, grad, bags, table.sym_size(0));
  check_update(op, table, grad, scale);
  if (table.is_meta()) return;
  const auto check_apart = [&](const char* name, const OptionalTensor& other) {
    if (other) check_no_overlap(op, {"table", table}, {name, *other});
  };
  check_apart("indices", bags.indices);
  check_apart("offsets", bags.offsets);
  check_apart("per_sample_weights", bags.per_sample_weights);
  check_apart("max_positions", bags.max_positions);
}

void check_bag_dots(const at::Tensor& grad, const at::Tensor& weight, const BagCall& bags) {
  const char* op = kBagDots;
  check_table(op, {"weight", weight});
  check_grad_of_bags(op, grad, bags, weight.sym_size(0));
  check_same_dtype(op, {"grad", grad}, {"weight", weight});
  check_same_device(op, {"grad", grad}, {"weight", weight});
  GPUOPS_CHECK(op, holds(grad.sym_size(1).sym_eq(weight.sym_size(1))),
               "grad must be as wide as weight, ", weight.sym_size(1), ", but has shape ",
               grad.sym_sizes());
}

}  // namespace gpuops::embedding
