#include "ops/common/tables/checks.h"

#include "kernels/common/rows.h"

namespace gpuops {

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
  check_no_self_overlap(op, {"table", table});
  check_no_overlap(op, {"table", table}, {"grad", grad});
  if (scale) check_no_overlap(op, {"table", table}, {"scale", *scale});
}

}  // namespace gpuops
