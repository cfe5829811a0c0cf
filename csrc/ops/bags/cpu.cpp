#include "ops/bags/backend.h"
#include "ops/bags/cpu_features.h"
#include "ops/bags/cpu_members.h"
#include "ops/bags/cpu_pool.h"
#include "ops/segments/cpu_sums.h"

namespace gpuops::bags {
namespace {

// Gives an id its share of its bag's gradient.
template <typename In>
struct ShareSource {
  RowsView grad;
  const Bags& bags;
  const BagMembers& members;
  int64_t width;

  [[nodiscard]] bool is_plain() const {
    return bags.mode == BagMode::kSum && bags.weights == nullptr && kVectorises<In> &&
           grad.column_stride == 1;
  }
  [[nodiscard]] static uint32_t count_at(uint32_t /*position*/) { return 1; }
  [[nodiscard]] const In* at(uint32_t position, int64_t column) const {
    return static_cast<const In*>(grad.data) + grad.rows.offset_of(members.bags[position]) +
           column * grad.column_stride;
  }

  template <std::same_as<segments::CpuSum> Reducer, typename Acc>
  void fold(std::span<Acc> sum, uint32_t position, int64_t column) const {
    const uint32_t bag = members.bags[position];
    if (bags.mode == BagMode::kMax) {
      return add_won_columns(sum, at(position, column), grad.column_stride,
                             bags.max_positions + bag * width + column,
                             static_cast<int32_t>(position));
    }
    Acc share = weight_at<In, Acc>(bags, position);
    if (bags.mode == BagMode::kMean) share /= static_cast<Acc>(members.sizes[bag]);
    add_row(sum, at(position, column), grad.column_stride, share);
  }
};

struct CpuBackend {
  static void pool(const char* op, const at::Tensor& /*weight*/, const PoolArgs& args) {
    pool_on_cpu(op, args);
  }

  static void share_out(const char* op, const at::Tensor& /*grad*/, Job job, const Bags& bags) {
    const BagBounds bounds = checked_bounds(op, bags, job.ids.count);
    if (bags.max_positions != nullptr) check_max_positions(op, bags, bounds, job.table.width);
    job.ids.count = bounds.back();
    segments::sum_on_cpu<ShareSource>(segments::sorted_entries(op, job), job, bags,
                                      list_members(bounds, job.ids), job.table.width);
  }

  static void dots(const at::Tensor& /*out*/, const BagDotsArgs& args) {
    bag_dots_on_cpu(Dots::name, args);
  }

  static void pool_features(const at::Tensor& /*out*/, const PoolFeaturesArgs& args) {
    pool_features_on_cpu(args);
  }
  static void stack(const at::Tensor& /*keys*/, const StackArgs& args) { stack_on_cpu(args); }
  static void feature_dots(const at::Tensor& /*out*/, const FeatureDotsArgs& args) {
    feature_dots_on_cpu(args);
  }

  static uint32_t read(const uint32_t* number) { return *number; }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::bags
