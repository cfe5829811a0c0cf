// Takes one feature after another through the kernels of a single table.

#include "ops/bags/cpu_features.h"

#include "ops/bags/cpu_members.h"
#include "ops/bags/cpu_pool.h"
#include "ops/bags/operators.h"
#include "ops/common/dispatch.h"
#include "ops/segments/cpu_group.h"

namespace gpuops::bags {
namespace {

const void* advanced(const void* data, int64_t elements, Dtype dtype) {
  return data == nullptr ? data : static_cast<const char*>(data) + elements * size_of(dtype);
}

// One feature's part of a call, as a call of its own.
class OneFeature {
 public:
  OneFeature(const char* op, const FeatureBags& input, const BagBounds& bounds, uint32_t feature,
             uint32_t num_rows, Dtype weights_dtype)
      : name_(c10::str(op, ", feature ", feature)),
        begin_(bounds[size_t{feature} * input.batch]),
        offsets_(input.batch + size_t{1}),
        ids_(input.ids),
        bags_(input.bags) {
    for (uint32_t bag = 0; bag <= input.batch; ++bag) {
      offsets_[bag] = bounds[feature * input.batch + bag] - begin_;
    }
    const Member first(input, begin_, feature * input.batch);
    ids_.values.data = advanced(ids_.values.data, first.id_offset, ids_.values.dtype);
    ids_.count = offsets_.back();
    ids_.num_rows = num_rows;
    bags_.weights = advanced(bags_.weights, first.weight_offset,
                             bags_.has_float32_weights ? Dtype::kFloat32 : weights_dtype);
    bags_.count = input.batch;
    bags_.offsets = {offsets_.data(), Dtype::kInt64, StridedLayout::linear(1)};
    bags_.has_last_offset = true;
  }

  [[nodiscard]] const char* name() const { return name_.c_str(); }
  [[nodiscard]] uint32_t begin() const { return begin_; }
  [[nodiscard]] const Ids& ids() const { return ids_; }
  [[nodiscard]] Bags bags(BagMode mode) const {
    Bags bags = bags_;
    bags.mode = mode;
    return bags;
  }

 private:
  std::string name_;
  uint32_t begin_;
  std::vector<int64_t> offsets_;
  Ids ids_;
  Bags bags_;
};

template <typename Weight, typename Share>
void stack_feature(const StackArgs& args, const StackedFeature& feature, const OneFeature& one) {
  const Bags bags = one.bags(feature.mode);
  const int64_t grain = ceil_div(kElementsPerThread * bags.count, one.ids().count + int64_t{1});
  at::parallel_for(0, bags.count, grain, [&](int64_t first, int64_t end) {
    for (int64_t bag = first; bag < end; ++bag) {
      const int64_t size = bags.offsets[bag + 1] - bags.offsets[bag];
      for (int64_t id = bags.offsets[bag]; id < bags.offsets[bag + 1]; ++id) {
        const int64_t at = one.begin() + id;
        args.keys[at] = static_cast<int32_t>(
            feature.first_key + segments::checked_row(one.name(), "indices", one.ids(), id));
        args.places[at] = bag * args.row_stride + feature.place;
        if (args.shares == nullptr) continue;
        const double divisor = feature.mode == BagMode::kMean ? static_cast<double>(size) : 1;
        static_cast<Share*>(args.shares)[at] =
            static_cast<Share>(weight_at<Weight, double>(bags, id) / divisor);
      }
    }
  });
}

}  // namespace

void pool_features_on_cpu(const PoolFeaturesArgs& args) {
  const BagBounds bounds = checked_bounds(PoolTables::name, args.input.bags, args.input.ids.count);
  for (uint32_t number = 0; const auto& [table, first_column, mode] : args.features) {
    const OneFeature one(PoolTables::name, args.input, bounds, number++, table.num_rows,
                         table.dtype);
    pool_on_cpu(one.name(),
                {.table = table,
                 .ids = one.ids(),
                 .bags = one.bags(mode),
                 .out = static_cast<char*>(args.out) + first_column * size_of(table.dtype),
                 .out_gap = args.out_width - table.width});
  }
}

void stack_on_cpu(const StackArgs& args) {
  const uint32_t count = args.input.ids.count;
  const BagBounds bounds = checked_bounds(StackIds::name, args.input.bags, count);
  std::fill_n(args.keys, count, args.skipped_key);
  std::fill_n(args.places, count, 0);
  if (args.shares != nullptr)
    std::memset(args.shares, 0, size_t{count} * size_of(args.shares_dtype));
  for (uint32_t number = 0; number < args.features.size(); ++number) {
    const StackedFeature& feature = args.features[number];
    if (feature.first_key < 0) continue;
    const OneFeature one(StackIds::name, args.input, bounds, number, feature.num_rows,
                         args.weights_dtype);
    dispatch_floating(args.weights_dtype, [&]<typename Weight>() {
      (args.shares_dtype == Dtype::kFloat64 ? stack_feature<Weight, double>
                                            : stack_feature<Weight, float>)(args, feature, one);
    });
  }
}

void feature_dots_on_cpu(const FeatureDotsArgs& args) {
  const Dtype summed = accumulator_of(args.grad.dtype);
  const BagBounds bounds = checked_bounds(TableDots::name, args.input.bags, args.input.ids.count);
  std::memset(args.out, 0, size_t{args.input.ids.count} * size_of(summed));
  for (uint32_t number = 0; const auto& [table, first_column, mode] : args.features) {
    const OneFeature one(TableDots::name, args.input, bounds, number++, table.num_rows,
                         table.dtype);
    RowsView grad = args.grad;
    grad.data = advanced(grad.data, first_column * grad.column_stride, grad.dtype);
    char* out = static_cast<char*>(args.out) + size_t{one.begin()} * size_of(summed);
    bag_dots_on_cpu(one.name(), {table, grad, one.ids(), one.bags(mode), out, summed});
  }
}

}  // namespace gpuops::bags
