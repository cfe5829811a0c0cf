// What a checked bag call does on a device. The backend of backend.h has two more functions:
//
//   static void pool(const char* op, const at::Tensor& weight, const PoolArgs& args);
//   static void dots(const at::Tensor& out, const BagDotsArgs& args);
#pragma once

#include <ATen/ops/empty.h>

#include <tuple>
#include <utility>

#include "kernels/common/device_limits.h"
#include "ops/embedding/backend.h"

namespace gpuops::embedding {

// A checked call in the kernels' terms. No tensor has more than two dims, so Walkable copies none.
class BagViews {
 public:
  BagViews(BagCall call, int64_t num_rows)
      : call_(std::move(call)),
        ids_(ids_of({call_.indices, call_.indices.dim()}, num_rows, call_.padding_idx,
                    std::nullopt)),
        bags_{.mode = mode_of(call_),
              .count = static_cast<uint32_t>(call_.count().expect_int()),
              .has_last_offset = call_.has_last_offset()} {
    if (call_.offsets) {
      bags_.offsets = index_view({*call_.offsets, 1});
    } else {
      bags_.length = static_cast<uint32_t>(call_.indices.size(1));
    }
    if (const OptionalTensor& weights = call_.per_sample_weights) {
      bags_.weights = weights->const_data_ptr();
      bags_.has_float32_weights = weights->scalar_type() == at::kFloat;
      bags_.weights_layout = Walkable(*weights, weights->dim()).layout;
    }
    if (OptionalTensor& positions = call_.max_positions) {
      const auto address = reinterpret_cast<uintptr_t>(positions->const_data_ptr());
      if (!positions->is_contiguous() || address % kMaxVectorBytes != 0) {
        positions = positions->clone(at::MemoryFormat::Contiguous);
      }
      bags_.max_positions = positions->const_data_ptr<int32_t>();
    }
  }

  [[nodiscard]] const Ids& ids() const { return ids_; }
  [[nodiscard]] const Bags& bags() const { return bags_; }

  [[nodiscard]] Job sharing_out(const at::Tensor& grad, const Update& update,
                                           const TableView& table = {}) const {
    return {.table = table,
            .grad = grad_view({grad, 1}),
            .ids = ids_,
            .update = update,
            .bags = &bags_};
  }

 private:
  static BagMode mode_of(const BagCall& call) {
    if (call.is_max()) return BagMode::kMax;
    return call.mode == "sum" ? BagMode::kSum : BagMode::kMean;
  }

  BagCall call_;  // keeps the viewed tensors alive
  Ids ids_;
  Bags bags_;
};

template <typename Backend>
struct BagWork {
  static constexpr bool kSeesIds = true;

  // The pooled rows and, in max mode only, the positions that won.
  static std::tuple<at::Tensor, at::Tensor> pool(const char* op, const at::Tensor& weight,
                                                 const BagCall& bags) {
    const BagViews views(bags, weight.size(0));
    at::Tensor out = at::empty({views.bags().count, weight.size(1)}, weight.options());
    at::Tensor positions;
    if (bags.is_max()) positions = at::empty(out.sizes(), out.options().dtype(at::kInt));
    Backend::pool(
        op, weight,
        {.table = read_only_view(weight),
         .ids = views.ids(),
         .bags = views.bags(),
         .out = out.mutable_data_ptr(),
         .max_positions = bags.is_max() ? positions.mutable_data_ptr<int32_t>() : nullptr});
    return {std::move(out), std::move(positions)};
  }

  static at::Tensor gradient(const at::Tensor& grad, BagCall bags, const c10::SymInt& num_rows,
                             at::ScalarType dtype, at::Layout layout) {
    const at::Tensor summable = summable_as(dtype, grad);
    if (OptionalTensor& weights = bags.per_sample_weights) weights = summable_as(dtype, *weights);
    const Update update{.write = Write::kOverwrite, .divide_by_count = bags.scale_grad_by_freq};
    const BagViews views(std::move(bags), num_rows.expect_int());
    return new_gradient<Backend>(kBagBackward, layout, dtype, summable,
                                 views.sharing_out(summable, update));
  }

  static void accumulate(const at::Tensor& table, const at::Tensor& grad, BagCall bags,
                         double alpha, const OptionalTensor& scale) {
    if (bags.is_max() && !bags.max_positions) {
      bags.max_positions = std::get<1>(pool(kBagAccumulate, table, bags));
    }
    const Update update = addition(alpha, scale, bags.scale_grad_by_freq);
    const BagViews views(std::move(bags), table.size(0));
    Backend::accumulate(
        kBagAccumulate, table,
        views.sharing_out(grad, update, table_view(table, table.mutable_data_ptr())));
  }

  static at::Tensor dots(const at::Tensor& grad, const at::Tensor& weight, const BagCall& bags,
                         at::ScalarType dtype) {
    const BagViews views(bags, weight.size(0));
    at::Tensor out = at::empty(bags.indices.sizes(), weight.options().dtype(dtype));
    Backend::dots(out, {.table = read_only_view(weight),
                        .grad = grad_view({grad, 1}),
                        .ids = views.ids(),
                        .bags = views.bags(),
                        .out = out.mutable_data_ptr(),
                        .out_dtype = dtype_of(out)});
    return out;
  }
};

}  // namespace gpuops::embedding
