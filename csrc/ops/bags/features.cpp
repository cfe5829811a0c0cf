#include "ops/bags/features.h"

#include "ops/common/views.h"

namespace gpuops::bags {

void FeatureCall::check(Argument device_of) const {
  GPUOPS_CHECK(op, features > 0, "there must be at least one feature");
  check_indices(op, {"indices", indices}, device_of);
  if (offsets) {
    check_indices(op, {"offsets", *offsets}, device_of);
    check_rank(op, {"offsets", *offsets}, 1);
    GPUOPS_CHECK(op, indices.dim() == 1, "with offsets, indices must be 1-d, but has shape ",
                 indices.sym_sizes());
    GPUOPS_CHECK(op,
                 holds(offsets->sym_size(0).sym_gt(0)) &&
                     is_equal(offsets->sym_size(0), batch() * features + 1),
                 "offsets must have features * batch + 1 elements, for ", features,
                 " features, but has shape ", offsets->sym_sizes());
  } else {
    GPUOPS_CHECK(op, indices.dim() == 2 && is_equal(indices.sym_size(1), features),
                 "without offsets, indices must be [batch, ", features, "], but has shape ",
                 indices.sym_sizes());
  }
  if (!per_sample_weights) return;
  const Argument weights{"per_sample_weights", *per_sample_weights};
  check_same_device(op, weights, device_of);
  check_floating(op, weights.name, weights.tensor.scalar_type());
  check_same_shape(op, weights, {"indices", indices});
}

FeatureBags FeatureCall::bags() const {
  const auto size = static_cast<uint32_t>(batch().expect_int());
  FeatureBags input{.batch = size,
                    .ids = {.values = {address_to_read(indices), dtype_of(indices),
                                       StridedLayout::linear(indices.stride(0))},
                            .count = static_cast<uint32_t>(indices.numel())},
                    .bags = {.count = static_cast<uint32_t>(size * features),
                             .has_last_offset = offsets.has_value()}};
  if (offsets) {
    input.bags.offsets = index_view({*offsets, 1});
  } else {
    input.bags.length = 1;
    input.ids_stride = indices.stride(1);
  }
  if (const OptionalTensor& weights = per_sample_weights) {
    input.bags.weights = address_to_read(*weights);
    input.bags.has_float32_weights = weights->scalar_type() == at::kFloat;
    input.bags.weights_layout = StridedLayout::linear(weights->stride(0));
    input.weights_stride = offsets ? 0 : weights->stride(1);
  }
  return input;
}

c10::SymInt check_tables(const FeatureCall& call, at::TensorList tables, Ints features) {
  const char* op = call.op;
  GPUOPS_CHECK(op, !tables.empty(), "there must be at least one table");
  const Argument first{"tables[0]", tables[0]};
  call.check(first);
  for (size_t i = 0; i < tables.size(); ++i) {
    const at::Tensor& table = tables[i];
    const bool is_like_first = i > 0 && table.dim() == 2 && table.dtype() == first.tensor.dtype() &&
                               table.device() == first.tensor.device() &&
                               table.sym_size(0).maybe_as_int().value_or(0) <= kMaxIdsOrRows;
    if (is_like_first) continue;  // Only a table that may be refused is worth its name.
    const std::string name = c10::str("tables[", i, "]");
    check_table(op, {name.c_str(), table});
    check_same_device(op, {name.c_str(), table}, first);
    check_same_dtype(op, {name.c_str(), table}, first);
  }
  if (const OptionalTensor& weights = call.per_sample_weights) {
    const bool is_wider = weights->scalar_type() == at::kFloat && first.tensor.element_size() == 2;
    if (!is_wider) check_same_dtype(op, {"per_sample_weights", *weights}, first);
  }
  c10::SymInt width = 0;
  for (const int64_t table : features) {
    GPUOPS_CHECK(op, 0 <= table && table < std::ssize(tables), "features must be in [0, ",
                 tables.size(), "), but has ", table);
    width += tables[table].sym_size(1);
  }
  return width;
}

std::vector<Feature> features_of(at::TensorList tables, Ints features, Ints means) {
  std::vector<Feature> listed;
  listed.reserve(features.size());
  int64_t column = 0;
  for (const int64_t table : features) {
    const bool is_mean = !means.empty() && means[table] != 0;
    listed.push_back(
        {table_to_read(tables[table]), column, is_mean ? BagMode::kMean : BagMode::kSum});
    column += listed.back().table.width;
  }
  return listed;
}

}  // namespace gpuops::bags
