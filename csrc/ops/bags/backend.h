// The operators, written once over a backend that has these functions:
//
//   static void pool(const char* op, const at::Tensor& weight, const PoolArgs&);
//   static void share_out(const char* op, const at::Tensor& grad, const Job&, const Bags&);
//   static void dots(const at::Tensor& out, const BagDotsArgs&);
//   static uint32_t read(const uint32_t* number);
//
// Everything but the values of ids and offsets has been checked when they are called. `op` names
// the CPU's errors about those, and the tensor gives CUDA its device.
#pragma once

#include <ATen/OpMathType.h>

#include <tuple>
#include <utility>

#include "ops/bags/checks.h"
#include "ops/bags/features_backend.h"
#include "ops/bags/views.h"

namespace gpuops::bags {

using segments::Job;

template <typename Backend>
class Operators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(Bag::name, TORCH_FN(bag));
    m.impl(BagMax::name, TORCH_FN(bag_max));
    m.impl(Backward::name, &backward<at::kStrided>);
    m.impl(SparseBackward::name, &backward<at::kSparse>);
    m.impl(Accumulate::name, TORCH_FN(accumulate));
    m.impl(Dots::name, TORCH_FN(dots));
    FeatureOperators<Backend>::register_in(m);
  }

 private:
  // The pooled rows and, in max mode only, the positions that won.
  static std::tuple<at::Tensor, at::Tensor> pool(const char* op, const at::Tensor& weight,
                                                 const BagCall& bags) {
    const std::array shape{bags.count(), weight.sym_size(1)};
    const at::Tensor out = empty_beside(weight, shape, weight.scalar_type());
    const at::Tensor winners = bags.is_max() ? empty_beside(weight, shape, at::kInt) : at::Tensor();
    if (wants_only_shapes(weight)) return {out, winners};
    const BagViews views(bags, weight.size(0));
    Backend::pool(op, weight,
                  {.table = table_to_read(weight),
                   .ids = views.ids(),
                   .bags = views.bags(),
                   .out = address_to_write(out),
                   .max_positions =
                       static_cast<int32_t*>(bags.is_max() ? address_to_write(winners) : nullptr)});
    return {out, winners};
  }

  static at::Tensor bag(const at::Tensor& weight, const at::Tensor& indices,
                        const OptionalTensor& offsets, std::string_view mode,
                        const OptionalTensor& per_sample_weights, bool include_last_offset,
                        OptionalId padding_idx, bool scale_grad_by_freq, bool sparse) {
    const BagCall bags{
        indices,     offsets,           mode, per_sample_weights, include_last_offset,
        padding_idx, scale_grad_by_freq};
    check_bag(Bag::name, weight, bags, sparse);
    return std::get<0>(pool(Bag::name, weight, bags));
  }

  static std::tuple<at::Tensor, at::Tensor> bag_max(const at::Tensor& weight,
                                                    const at::Tensor& indices,
                                                    const OptionalTensor& offsets,
                                                    bool include_last_offset,
                                                    OptionalId padding_idx) {
    const BagCall bags{indices, offsets, "max", std::nullopt, include_last_offset, padding_idx};
    check_bag(BagMax::name, weight, bags, /*sparse=*/false);
    return pool(BagMax::name, weight, bags);
  }

  template <at::Layout kLayout>
  static at::Tensor backward(const at::Tensor& grad, const at::Tensor& indices,
                             const OptionalTensor& offsets, c10::SymInt num_rows,
                             std::string_view mode, const OptionalTensor& per_sample_weights,
                             bool include_last_offset, OptionalId padding_idx,
                             bool scale_grad_by_freq, std::optional<at::ScalarType> dtype,
                             const OptionalTensor& max_positions) {
    BagCall bags{indices,
                 offsets,
                 mode,
                 per_sample_weights,
                 include_last_offset,
                 padding_idx,
                 scale_grad_by_freq,
                 max_positions};
    check_bag_backward(grad, bags, num_rows, dtype);
    const at::ScalarType wanted = dtype.value_or(grad.scalar_type());
    if (wants_only_shapes(grad)) return empty_beside(grad, {num_rows, grad.sym_size(1)}, wanted);
    const at::Tensor values = segments::summable_as(wanted, grad);
    if (per_sample_weights) {
      bags.per_sample_weights = segments::summable_as(wanted, *per_sample_weights);
    }
    const BagViews views(std::move(bags), num_rows.expect_int());
    return segments::new_table<Backend>(
        kLayout, wanted, values,
        {.values = rows_view({values, 1}),
         .ids = views.ids(),
         .update = {.write = segments::Write::kOverwrite, .divide_by_count = scale_grad_by_freq}},
        [&](const Job& job) { Backend::share_out(Backward::name, values, job, views.bags()); });
  }

  static void accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                         const OptionalTensor& offsets, std::string_view mode,
                         const OptionalTensor& per_sample_weights, bool include_last_offset,
                         OptionalId padding_idx, bool scale_grad_by_freq, double alpha,
                         const OptionalTensor& scale, const OptionalTensor& max_positions) {
    BagCall bags{indices,
                 offsets,
                 mode,
                 per_sample_weights,
                 include_last_offset,
                 padding_idx,
                 scale_grad_by_freq,
                 max_positions};
    check_bag_accumulate(table, grad, bags, scale);
    if (wants_only_shapes(table)) return;
    if (bags.is_max() && !max_positions) {
      bags.max_positions = std::get<1>(pool(Accumulate::name, table, bags));
    }
    const TableView target = table_to_write(table);
    const BagViews views(std::move(bags), table.size(0));
    Backend::share_out(Accumulate::name, grad,
                       {.table = target,
                        .values = rows_view({grad, 1}),
                        .ids = views.ids(),
                        .update = segments::addition(alpha, scale, scale_grad_by_freq)},
                       views.bags());
  }

  static at::Tensor dots(const at::Tensor& grad, const at::Tensor& weight,
                         const at::Tensor& indices, const OptionalTensor& offsets,
                         bool include_last_offset, OptionalId padding_idx, bool unrounded) {
    const BagCall bags{indices, offsets, "sum", std::nullopt, include_last_offset, padding_idx};
    check_bag_dots(grad, weight, bags);
    const at::ScalarType dtype = weight.scalar_type();
    at::Tensor out =
        empty_beside(weight, indices.sym_sizes(), unrounded ? at::toOpMathType(dtype) : dtype);
    if (wants_only_shapes(out)) return out;
    const BagViews views(bags, weight.size(0));
    Backend::dots(out, {.table = table_to_read(weight),
                        .grad = rows_view({grad, 1}),
                        .ids = views.ids(),
                        .bags = views.bags(),
                        .out = address_to_write(out),
                        .out_dtype = dtype_of(out)});
    return out;
  }
};

}  // namespace gpuops::bags
