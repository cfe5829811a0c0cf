// The operator, written once over a backend that has this function:
//
//   static void update(const at::Tensor& grad, const Step&);
#pragma once

#include "ops/common/results.h"
#include "ops/common/views.h"
#include "ops/tables/call.h"

namespace gpuops::tables {

template <typename Backend>
void update(at::TensorList tables, at::TensorList states, at::TensorList steps,
            const OptionalTensors& scales, c10::SymIntArrayRef first_keys, at::IntArrayRef seeds,
            const at::Tensor& grad, const at::Tensor& keys, c10::SymInt skipped_key,
            const at::Tensor& places, int64_t place_step, const OptionalTensor& shares,
            std::string_view rule, double lr, const OptionalTensor& lr_scale, double lr_decay,
            double eps, double beta1, double beta2, bool maximize, bool stochastic_rounding) {
  const UpdateCall call{tables,
                        states,
                        steps,
                        scales,
                        first_keys,
                        seeds,
                        grad,
                        keys,
                        std::move(skipped_key),
                        places,
                        place_step,
                        shares,
                        parse_rule(rule),
                        lr_scale};
  call.check();
  if (wants_only_shapes(grad)) return;
  const std::vector<Table> views = call.table_views();
  Backend::update(grad, {views,
                         dtype_of(tables[0]),
                         call.gradients(),
                         {.rule = call.rule,
                          .lr = lr,
                          .lr_scale = lr_scale ? address_to_read(*lr_scale) : nullptr,
                          .lr_scale_dtype = dtype_of(lr_scale.value_or(grad)),
                          .lr_decay = lr_decay,
                          .eps = eps,
                          .betas = {beta1, beta2},
                          .maximizes = maximize,
                          .rounds_stochastically = stochastic_rounding}});
}

}  // namespace gpuops::tables
