#include "ops/embedding/checks.h"

#include "kernels/common/rows.h"

namespace gpuops::embedding {
namespace {

void check_grad_shape(const char* op, const at::Tensor& grad, const at::Tensor& indices) {
  bool matches = grad.dim() == indices.dim() + 1;
  for (int64_t dim = 0; matches && dim < indices.dim(); ++dim) {
    matches = holds(grad.sym_size(dim).sym_eq(indices.sym_size(dim)));
  }
  GPUOPS_CHECK(op, matches, "grad must have the shape of indices, ", indices.sym_sizes(),
               ", and one more dim, but has shape ", grad.sym_sizes());
}

void check_indices_of_update(const char* op, Argument indices, const at::Tensor& table) {
  check_indices(op, indices, {"table", table});
  check_no_overlap(op, {"table", table}, indices);
}

}  // namespace

void check_embedding(const at::Tensor& weight, const at::Tensor& indices,
                     const OptionalId& padding_idx, const OptionalId& row_offset) {
  check_table(Embedding::name, {"weight", weight});
  check_indices(Embedding::name, {"indices", indices}, {"weight", weight});
  check_id_options(Embedding::name, weight.sym_size(0), padding_idx, row_offset);
}

void check_backward(const at::Tensor& grad, const at::Tensor& indices, const c10::SymInt& num_rows,
                    const OptionalId& padding_idx, std::optional<at::ScalarType> dtype,
                    const OptionalId& row_offset) {
  check_floating(Backward::name, "grad", grad.scalar_type());
  if (dtype) check_floating(Backward::name, "dtype", *dtype);
  check_indices(Backward::name, {"indices", indices}, {"grad", grad});
  check_grad_shape(Backward::name, grad, indices);
  check_num_rows(Backward::name, num_rows);
  check_id_options(Backward::name, num_rows, padding_idx, row_offset);
}

void check_accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                      const OptionalId& padding_idx, const OptionalTensor& scale,
                      const OptionalId& row_offset) {
  check_table(Accumulate::name, {"table", table});
  check_indices_of_update(Accumulate::name, {"indices", indices}, table);
  check_grad_shape(Accumulate::name, grad, indices);
  check_update(Accumulate::name, table, grad, scale);
  check_id_options(Accumulate::name, table.sym_size(0), padding_idx, row_offset);
}

void check_accumulate_sorted(const at::Tensor& table, const at::Tensor& grad,
                             const at::Tensor& sorted_indices, const OptionalTensor& positions,
                             const OptionalTensor& scale) {
  const char* op = AccumulateSorted::name;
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

}  // namespace gpuops::embedding
