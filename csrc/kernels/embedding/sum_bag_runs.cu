#include "kernels/embedding/read_bags.cuh"
#include "kernels/embedding/sum_runs.cuh"

namespace gpuops::embedding {
namespace {

// Each entry adds its share of its bag's gradient, which is read in place and mostly from L2.
template <typename In>
struct BagShares {
  using Acc = Accumulator<In>;

  GradView grad;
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

  __device__ Slot slot_of(Entry entry, int64_t /*index*/, uint32_t num_rows) const {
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
  __device__ void add(RowSum<Acc, kVector>& sum, const Slot& slot,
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

void sum_bag_runs(const SumLevel& level, const Entry* entries, const Members& members,
                  const AccumulateArgs& call, const Partials& partials, cudaStream_t stream) {
  dispatch_floating(call.grad.dtype, [&]<typename In>() {
    launch_sum_runs</*kMayNarrow=*/false>(
        {level, entries, call.table, call.update, partials},
        BagShares<In>{call.grad, call.table.width, *call.bags, members}, stream);
  });
}

}  // namespace gpuops::embedding
