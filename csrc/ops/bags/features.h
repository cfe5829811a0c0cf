// A call on several features: its checks, and its translation into the kernels' terms.
#pragma once

#include <vector>

#include "kernels/bags/problem.h"
#include "ops/bags/operators.h"

namespace gpuops::bags {

// With offsets, `indices` has the ids of feature 0 for the whole batch, then feature 1's. Without,
// it is [batch, features].
struct FeatureCall {
  const char* op;
  const at::Tensor& indices;
  const OptionalTensor& offsets;
  const OptionalTensor& per_sample_weights;
  int64_t features;

  [[nodiscard]] c10::SymInt batch() const {
    return offsets ? (offsets->sym_size(0) - 1) / features : indices.sym_size(0);
  }

  void check(Argument device_of) const;
  [[nodiscard]] FeatureBags bags() const;
};

// Returns the result's width.
c10::SymInt check_tables(const FeatureCall& call, at::TensorList tables, Ints features);

// `means` may be empty, for sums throughout.
std::vector<Feature> features_of(at::TensorList tables, Ints features, Ints means);

}  // namespace gpuops::bags
