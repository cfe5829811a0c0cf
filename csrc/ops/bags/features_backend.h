// The operators on several features, written once over a backend that has these functions:
//
//   static void pool_features(const at::Tensor& out, const PoolFeaturesArgs&);
//   static void stack(const at::Tensor& keys, const StackArgs&);
//   static void feature_dots(const at::Tensor& out, const FeatureDotsArgs&);
#pragma once

#include <ATen/OpMathType.h>

#include "ops/bags/features.h"
#include "ops/common/results.h"
#include "ops/common/views.h"

namespace gpuops::bags {

template <typename Backend>
class FeatureOperators {
 public:
  static void register_in(torch::Library& m) {
    m.impl(PoolTables::name, TORCH_FN(pool));
    m.impl(StackIds::name, TORCH_FN(stack));
    m.impl(TableDots::name, TORCH_FN(dots));
  }

 private:
  static at::Tensor pool(at::TensorList tables, const at::Tensor& indices,
                         const OptionalTensor& offsets, Ints features, Ints means,
                         const OptionalTensor& per_sample_weights) {
    const FeatureCall call{PoolTables::name, indices, offsets, per_sample_weights,
                           std::ssize(features)};
    const c10::SymInt width = check_tables(call, tables, features);
    GPUOPS_CHECK(call.op, means.size() == tables.size(),
                 "means must have an element for each table");
    GPUOPS_CHECK(call.op, !per_sample_weights || std::ranges::count(means, 0) == std::ssize(means),
                 "per_sample_weights needs every table in mode \"sum\"");
    at::Tensor out = empty_beside(tables[0], {call.batch(), width}, tables[0].scalar_type());
    if (wants_only_shapes(out) || out.numel() == 0) return out;
    Backend::pool_features(out, {features_of(tables, features, means), call.bags(),
                                 address_to_write(out), out.size(1)});
    return out;
  }

  static std::tuple<at::Tensor, at::Tensor, at::Tensor> stack(
      const at::Tensor& indices, const OptionalTensor& offsets,
      const OptionalTensor& per_sample_weights, c10::SymIntArrayRef num_rows, Ints means,
      c10::SymIntArrayRef first_keys, c10::SymIntArrayRef places, c10::SymInt row_stride,
      c10::SymInt skipped_key, at::ScalarType dtype) {
    const FeatureCall call{StackIds::name, indices, offsets, per_sample_weights, std::ssize(means)};
    call.check({"indices", indices});
    GPUOPS_CHECK(call.op, dtype == at::kFloat || dtype == at::kDouble,
                 "dtype must be float32 or float64");
    check_limit(call.op, "a stack of tables", skipped_key, INT32_MAX - 1, "rows");
    GPUOPS_CHECK(call.op,
                 num_rows.size() == means.size() && first_keys.size() == means.size() &&
                     places.size() == means.size(),
                 "each list must have an element for each feature");
    const bool has_shares =
        per_sample_weights || (offsets && std::ranges::count(means, 0) < call.features);
    const c10::SymInt count = indices.sym_numel();
    const at::Tensor keys = empty_beside(indices, {count}, at::kInt);
    const at::Tensor id_places = empty_beside(indices, {count}, at::kLong);
    const at::Tensor shares = empty_beside(indices, {has_shares ? count : 0}, dtype);
    if (wants_only_shapes(keys) || keys.numel() == 0) return {keys, id_places, shares};
    if (call.batch() == 0) return {keys.fill_(skipped_key), id_places.zero_(), shares.zero_()};

    std::vector<StackedFeature> features;
    features.reserve(means.size());
    for (size_t i = 0; i < means.size(); ++i) {
      features.push_back({first_keys[i].expect_int(), places[i].expect_int(),
                          static_cast<uint32_t>(num_rows[i].expect_int()),
                          means[i] != 0 ? BagMode::kMean : BagMode::kSum});
    }
    Backend::stack(keys, {.features = features,
                          .input = call.bags(),
                          .weights_dtype = dtype_of(per_sample_weights.value_or(shares)),
                          .row_stride = row_stride.expect_int(),
                          .skipped_key = static_cast<int32_t>(skipped_key.expect_int()),
                          .keys = static_cast<int32_t*>(address_to_write(keys)),
                          .places = static_cast<int64_t*>(address_to_write(id_places)),
                          .shares = has_shares ? address_to_write(shares) : nullptr,
                          .shares_dtype = dtype_of(shares)});
    return {keys, id_places, shares};
  }

  // Like the stack's results, it goes feature by feature.
  static at::Tensor dots(const at::Tensor& grad, at::TensorList tables, const at::Tensor& indices,
                         const OptionalTensor& offsets, Ints features) {
    const OptionalTensor no_weights;
    const FeatureCall call{TableDots::name, indices, offsets, no_weights, std::ssize(features)};
    const c10::SymInt width = check_tables(call, tables, features);
    check_same_device(call.op, {"grad", grad}, {"tables[0]", tables[0]});
    check_same_dtype(call.op, {"grad", grad}, {"tables[0]", tables[0]});
    GPUOPS_CHECK(call.op,
                 grad.dim() == 2 && is_equal(grad.sym_size(0), call.batch()) &&
                     is_equal(grad.sym_size(1), width),
                 "grad must have shape [", call.batch(), ", ", width, "], but has shape ",
                 grad.sym_sizes());
    at::Tensor out =
        empty_beside(grad, {indices.sym_numel()}, at::toOpMathType(grad.scalar_type()));
    if (wants_only_shapes(out) || out.numel() == 0) return out;
    if (grad.numel() == 0) return out.zero_();
    Backend::feature_dots(out, {features_of(tables, features, {}), call.bags(),
                                rows_view({grad, 1}), address_to_write(out)});
    return out;
  }
};

}  // namespace gpuops::bags
