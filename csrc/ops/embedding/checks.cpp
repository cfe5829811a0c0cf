#include "ops/embedding/checks.h"

#include "kernels/embedding/views.h"
#include "ops/common/checks.h"

namespace gpuops::embedding {
namespace {

// Symbolic sizes are checked when they get their values; a guard would narrow their range.
void check_limit(const char* op, const char* name, const c10::SymInt& count, const char* unit) {
  const int64_t known = count.maybe_as_int().value_or(0);
  GPUOPS_CHECK(op, known <= kMaxIdsOrRows, name, " may have at most ", kMaxIdsOrRows, " ", unit,
               ", but has ", known);
}

void check_table(const char* op, Argument table) {
  check_rank(op, table, 2);
  check_floating(op, table.name, table.tensor.scalar_type());
  check_limit(op, table.name, table.tensor.sym_size(0), "rows");
}

void check_indices(const char* op, Argument indices, Argument reference) {
  check_index_dtype(op, indices);
  check_same_device(op, indices, reference);
  check_limit(op, indices.name, indices.tensor.sym_numel(), "ids");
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

// What the two in-place operators share. `grad` is known to have a last dim.
void check_update(const char* op, const at::Tensor& table, const at::Tensor& grad,
                  const OptionalTensor& scale) {
  check_floating(op, "grad", grad.scalar_type());
  check_same_device(op, {"grad", grad}, {"table", table});
  const bool widens = table.scalar_type() == at::kFloat && grad.element_size() == 2;
  GPUOPS_CHECK(op, widens || grad.scalar_type() == table.scalar_type(),
               "grad must have the dtype of table, ", dtype_name(table.scalar_type()), ", but is ",
               dtype_name(grad.scalar_type()),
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
  GPUOPS_CHECK(kBackward, holds(num_rows.sym_ge(0)), "num_rows must not be negative, but is ",
               num_rows);
  check_limit(kBackward, "the table of num_rows", num_rows, "rows");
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
  check_limit(op, "grad", grad.sym_size(0), "rows");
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

}  // namespace gpuops::embedding
