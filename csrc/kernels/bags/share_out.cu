#include "kernels/bags/members.cuh"
#include "kernels/bags/read_bags.cuh"
#include "kernels/segments/row_writer.cuh"
#include "kernels/segments/runs.cuh"

namespace gpuops::bags {
namespace {

// Each entry adds its share of its bag's gradient, which is read in place and mostly from L2.
template <typename In>
struct BagShares {
  using Element = In;
  using Acc = Accumulator<In>;

  RowsView grad;
  int64_t width;
  Bags bags;
  Members members;

  struct alignas(16) Slot {
    uint32_t row;
    uint32_t bag;
    uint32_t position;
    Acc share;
  };

  __device__ bool holds_partials() const { return false; }

  __device__ Slot slot_of(segments::Entry entry, int64_t /*index*/, uint32_t num_rows) const {
    Slot slot{.row = entry.row, .position = entry.position, .share = 1};
    if (entry.row == num_rows) return slot;
    slot.bag = members.bags[entry.position];
    if (bags.weights) slot.share = weight_of<In>(bags, entry.position);
    if (bags.mode == BagMode::kMean) slot.share /= members.sizes[slot.bag];
    return slot;
  }

  __device__ const In* values_of(const Slot& slot, int64_t column) const {
    return static_cast<const In*>(grad.data) + column * grad.column_stride +
           slot.bag * grad.rows.dims[0].stride;
  }

  template <int kVector>
  __device__ void take(segments::Run<Sum<Acc>, kVector>& sum, const Slot& slot,
                       const Vector<In, kVector>& loaded, int64_t column) const {
    ++sum.count;
    if (bags.max_positions) {
      Packed<int32_t, kVector> winners;
      winners.load_read_only(bags.max_positions + slot.bag * width + column);
#pragma unroll
      for (int k = 0; k < kVector; ++k) {
        if (winners.unpack()[k] == slot.position) sum.values[k] += widen(loaded[k]);
      }
      return;
    }
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      sum.values[k] = fma(slot.share, widen(loaded[k]), sum.values[k]);
    }
  }
};

}  // namespace

void launch_share_out(const SharePlan& plan, const segments::Job& job, const Bags& bags,
                      void* workspace, cudaStream_t stream) {
  if (bags.max_positions && bags.count > 0) {
    check_max_positions(bags, job.ids.count, job.table.width, stream);
  }
  const Members members = members_in(workspace, plan.members);
  segments::Job of_members = job;
  if (plan.sums.grouping != segments::Grouping::kNothing) {
    of_members.ids = list_members(job.ids, bags, members, stream);
  }
  const auto sum_shares = [&](const segments::RunsArgs& args) {
    dispatch_floating(job.values.dtype, [&]<typename In>() {
      segments::launch_runs<Sum, segments::RowWriter>(
          args, BagShares<In>{job.values, job.table.width, bags, members}, stream);
    });
  };
  segments::launch_segments(plan.sums, of_members, {sum_shares, segments::sum_partials}, workspace,
                            stream);
}

}  // namespace gpuops::bags
