// A call of _update_tables_.
#pragma once

#include <vector>

#include "kernels/tables/problem.h"
#include "ops/tables/operators.h"

namespace gpuops::tables {

struct UpdateCall {
  at::TensorList tables;
  at::TensorList states;
  at::TensorList steps;
  const OptionalTensors& scales;
  c10::SymIntArrayRef first_keys;
  at::IntArrayRef seeds;
  const at::Tensor& grad;
  const at::Tensor& keys;
  c10::SymInt skipped_key;
  const at::Tensor& places;
  int64_t place_step;
  const OptionalTensor& shares;
  Rule rule;
  const OptionalTensor& lr_scale;

  void check() const;
  [[nodiscard]] std::vector<Table> table_views() const;
  [[nodiscard]] Gradients gradients() const;
};

Rule parse_rule(std::string_view name);

}  // namespace gpuops::tables
