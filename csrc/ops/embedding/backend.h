// The operators, written once over a backend that has these functions:
//
//   static void look_up(const at::Tensor& weight, const Ids& ids, at::Tensor& out);
//   static void accumulate(const char* op, const at::Tensor& table, const Job& args);
//   static SparseRows sum_hit_rows(const char* op, const at::Tensor& grad, Job args);
//
// Everything but the ids' values has been checked when they are called. `op` names the CPU's
// errors about those, and the tensor gives CUDA its device.
#pragma once

#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "kernels/segments/problem.h"
#include "ops/common/views.h"
#include "ops/embedding/checks.h"
#include "ops/embedding/sparse_rows.h"

namespace gpuops::embedding {

inline IndexView index_view(const Walkable& indices) {
  return {indices.tensor.const_data_ptr(), dtype_of(indices.tensor), indices.layout};
}

inline RowsView grad_view(const Walkable& grad) {
  return {grad.tensor.const_data_ptr(), dtype_of(grad.tensor), grad.layout, grad.tensor.stride(-1)};
}

// `data` comes apart, because only a writer may ask a tensor for a mutable pointer.
inline TableView table_view(const at::Tensor& table, void* data) {
  return {.data = data,
          .dtype = dtype_of(table),
          .num_rows = static_cast<uint32_t>(table.size(0)),
          .width = table.size(1),
          .row_stride = table.stride(0),
          .column_stride = table.stride(1)};
}

inline TableView read_only_view(const at::Tensor& table) {
  return table_view(table, const_cast<void*>(table.const_data_ptr()));
}

inline Ids ids_of(const Walkable& indices, int64_t num_rows, const OptionalId& padding_idx,
                  const OptionalId& row_offset) {
  return {.values = index_view(indices),
          .count = static_cast<uint32_t>(indices.tensor.numel()),
          .num_rows = static_cast<uint32_t>(num_rows),
          .is_shard = row_offset.has_value(),
          .row_offset = row_offset ? row_offset->expect_int() : 0,
          .padding_idx = padding_idx ? padding_idx->expect_int() : -1};
}

inline Update addition(double alpha, const OptionalTensor& scale, bool divide_by_count) {
  return {.write = Write::kAdd,
          .divide_by_count = divide_by_count,
          .alpha = alpha,
          .scale = scale ? scale->const_data_ptr() : nullptr,
          .scale_dtype = scale ? dtype_of(*scale) : Dtype::kFloat32};
}

// The kernels write their input's own type or float32. The rare other pairs meet in a common type.
inline at::Tensor summable_as(at::ScalarType dtype, const at::Tensor& input) {
  return dtype == at::kDouble ? input.to(dtype) : input;
}

// Points `args.table` at a new table of `count` rows.
inline SparseRows allocate_hit_rows(int64_t count, const at::Tensor& grad, Job& args) {
  const at::ScalarType dtype =
      args.table.dtype == args.grad.dtype ? grad.scalar_type() : at::kFloat;
  SparseRows hit(count, args.table.width, grad.options().dtype(dtype));
  args.table = table_view(hit.values, hit.values.mutable_data_ptr());
  return hit;
}

// A table's whole gradient, dense or sparse. `args` lacks its table, and `grad` is summable.
template <typename Backend>
at::Tensor new_gradient(const char* op, at::Layout layout, at::ScalarType dtype,
                        const at::Tensor& grad, Job args) {
  const int64_t num_rows = args.ids.num_rows;
  const int64_t width = grad.size(-1);
  const at::ScalarType summed = c10::promoteTypes(grad.scalar_type(), dtype);
  if (layout == at::kSparse) {
    args.is_sparse = true;
    args.table = {.data = nullptr,
                  .dtype = summed == grad.scalar_type() ? args.grad.dtype : Dtype::kFloat32,
                  .num_rows = args.ids.num_rows,
                  .width = width,
                  .row_stride = width,
                  .column_stride = 1};
    return Backend::sum_hit_rows(op, grad, args).as_coalesced(num_rows, dtype);
  }
  const at::Tensor table = at::empty({num_rows, width}, grad.options().dtype(summed));
  args.table = table_view(table, table.mutable_data_ptr());
  Backend::accumulate(op, table, args);
  return summed == dtype ? table : table.to(dtype);
}

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(kEmbedding, TORCH_FN(embedding));
    m.impl(kBackward, &backward<at::kStrided>);
    m.impl(kSparseBackward, &backward<at::kSparse>);
    m.impl(kAccumulate, TORCH_FN(accumulate));
    m.impl(kAccumulateSorted, TORCH_FN(accumulate_sorted));
  }

 private:
  static at::Tensor embedding(const at::Tensor& weight, const at::Tensor& indices,
                              OptionalId padding_idx, bool /*scale_grad_by_freq*/, bool /*sparse*/,
                              OptionalId row_offset) {
    check_embedding(weight, indices, padding_idx, row_offset);
    at::DimVector shape(indices.sizes());
    shape.push_back(weight.size(1));
    at::Tensor out = at::empty(shape, weight.options());
    const Walkable walkable(indices, indices.dim());
    // The padding row is looked up like any other; it only gets no gradient.
    Backend::look_up(weight, ids_of(walkable, weight.size(0), std::nullopt, row_offset), out);
    return out;
  }

  template <at::Layout kLayout>
  static at::Tensor backward(const at::Tensor& grad, const at::Tensor& indices,
                             c10::SymInt num_rows, OptionalId padding_idx, bool scale_grad_by_freq,
                             std::optional<at::ScalarType> dtype, OptionalId row_offset) {
    check_backward(grad, indices, num_rows, padding_idx, dtype, row_offset);
    const at::ScalarType wanted = dtype.value_or(grad.scalar_type());
    const Walkable walkable_grad(summable_as(wanted, grad), indices.dim());
    const Walkable walkable_indices(indices, indices.dim());
    return new_gradient<Backend>(
        kBackward, kLayout, wanted, walkable_grad.tensor,
        {.table = {},
         .grad = grad_view(walkable_grad),
         .ids = ids_of(walkable_indices, num_rows.expect_int(), padding_idx, row_offset),
         .update = {.write = Write::kOverwrite, .divide_by_count = scale_grad_by_freq}});
  }

  static void accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                         OptionalId padding_idx, bool scale_grad_by_freq, double alpha,
                         const OptionalTensor& scale, OptionalId row_offset) {
    check_accumulate(table, grad, indices, padding_idx, scale, row_offset);
    const Walkable walkable_grad(grad, indices.dim());
    const Walkable walkable_indices(indices, indices.dim());
    Backend::accumulate(kAccumulate, table,
                        {.table = table_view(table, table.mutable_data_ptr()),
                         .grad = grad_view(walkable_grad),
                         .ids = ids_of(walkable_indices, table.size(0), padding_idx, row_offset),
                         .update = addition(alpha, scale, scale_grad_by_freq)});
  }

  static void accumulate_sorted(const at::Tensor& table, const at::Tensor& grad,
                                const at::Tensor& sorted_indices, const OptionalTensor& positions,
                                double alpha, const OptionalTensor& scale) {
    check_accumulate_sorted(table, grad, sorted_indices, positions, scale);
    // With one dim to walk nothing is copied, so the views outlive their Walkables.
    Backend::accumulate(kAccumulateSorted, table,
                        {.table = table_view(table, table.mutable_data_ptr()),
                         .grad = grad_view({grad, 1}),
                         .ids = ids_of({sorted_indices, 1}, table.size(0), {}, {}),
                         .update = addition(alpha, scale, false),
                         .presorted = true,
                         .positions = positions ? index_view({*positions, 1}) : IndexView{},
                         .grad_rows = static_cast<uint32_t>(grad.size(0))});
  }
};

}  // namespace gpuops::embedding
