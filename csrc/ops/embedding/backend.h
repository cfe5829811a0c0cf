// The operators, written once over a backend that has these functions:
//
//   static void look_up(const at::Tensor& weight, const Ids&, const at::Tensor& out);
//   static void sum_rows(const char* op, const at::Tensor& grad, const Job&);
//   static uint32_t read(const uint32_t* number);
//
// Everything but the ids' values has been checked when they are called. `op` names the CPU's
// errors about those, and the tensor gives CUDA its device.
#pragma once

#include "ops/embedding/checks.h"
#include "ops/segments/job.h"

namespace gpuops::embedding {

using segments::addition;
using segments::Ids;
using segments::ids_of;
using segments::Job;

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(Embedding::name, TORCH_FN(embedding));
    m.impl(Backward::name, &backward<at::kStrided>);
    m.impl(SparseBackward::name, &backward<at::kSparse>);
    m.impl(Accumulate::name, TORCH_FN(accumulate));
    m.impl(AccumulateSorted::name, TORCH_FN(accumulate_sorted));
  }

 private:
  static at::Tensor embedding(const at::Tensor& weight, const at::Tensor& indices,
                              OptionalId padding_idx, bool /*scale_grad_by_freq*/, bool /*sparse*/,
                              OptionalId row_offset) {
    check_embedding(weight, indices, padding_idx, row_offset);
    at::SymDimVector shape(indices.sym_sizes());
    shape.push_back(weight.sym_size(1));
    at::Tensor out = empty_beside(weight, shape, weight.scalar_type());
    if (wants_only_shapes(out)) return out;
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
    if (wants_only_shapes(grad)) return empty_beside(grad, {num_rows, grad.sym_size(-1)}, wanted);
    const Walkable walkable_grad(segments::summable_as(wanted, grad), indices.dim());
    const Walkable walkable_indices(indices, indices.dim());
    return segments::new_table<Backend>(
        kLayout, wanted, walkable_grad.tensor,
        {.values = rows_view(walkable_grad),
         .ids = ids_of(walkable_indices, num_rows.expect_int(), padding_idx, row_offset),
         .update = {.write = segments::Write::kOverwrite, .divide_by_count = scale_grad_by_freq}},
        [&](const Job& job) { Backend::sum_rows(Backward::name, grad, job); });
  }

  static void accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                         OptionalId padding_idx, bool scale_grad_by_freq, double alpha,
                         const OptionalTensor& scale, OptionalId row_offset) {
    check_accumulate(table, grad, indices, padding_idx, scale, row_offset);
    if (wants_only_shapes(table)) return;
    const Walkable walkable_grad(grad, indices.dim());
    const Walkable walkable_indices(indices, indices.dim());
    Backend::sum_rows(Accumulate::name, grad,
                      {.table = table_to_write(table),
                       .values = rows_view(walkable_grad),
                       .ids = ids_of(walkable_indices, table.size(0), padding_idx, row_offset),
                       .update = addition(alpha, scale, scale_grad_by_freq)});
  }

  static void accumulate_sorted(const at::Tensor& table, const at::Tensor& grad,
                                const at::Tensor& sorted_indices, const OptionalTensor& positions,
                                double alpha, const OptionalTensor& scale) {
    check_accumulate_sorted(table, grad, sorted_indices, positions, scale);
    if (wants_only_shapes(table)) return;
    // With one dim to walk nothing is copied, so the views outlive their Walkables.
    Backend::sum_rows(AccumulateSorted::name, grad,
                      {.table = table_to_write(table),
                       .values = rows_view({grad, 1}),
                       .ids = ids_of({sorted_indices, 1}, table.size(0), {}, {}),
                       .update = addition(alpha, scale, false),
                       .presorted = true,
                       .positions = positions ? index_view({*positions, 1}) : IndexView{},
                       .value_rows = static_cast<uint32_t>(grad.size(0))});
  }
};

}  // namespace gpuops::embedding
