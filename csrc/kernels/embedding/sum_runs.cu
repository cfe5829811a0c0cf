#include "kernels/embedding/sum_runs.cuh"

namespace gpuops::embedding {
namespace {

// Each entry adds one row as it is: an id's gradient, or a partial.
template <typename In>
struct Rows {
  GradView values;
  const uint32_t* counts;

  struct alignas(16) Slot {
    const In* values;
    uint32_t row;
    uint32_t count;
  };

  __device__ bool holds_partials() const { return counts != nullptr; }

  __device__ Slot slot_of(Entry entry, int64_t index, uint32_t /*num_rows*/) const {
    return {static_cast<const In*>(values.data) + values.rows.offset_of(entry.position), entry.row,
            counts ? counts[index] : 1};
  }

  __device__ const In* values_of(const Slot& slot, int64_t column) const {
    return slot.values + column * values.column_stride;
  }

  template <int kVector>
  __device__ void add(RowSum<Accumulator<In>, kVector>& sum, const Slot& slot,
                      const Vector<In, kVector>& loaded, int64_t /*column*/) const {
#pragma unroll
    for (int k = 0; k < kVector; ++k) sum.values[k] += widen(loaded[k]);
    sum.count += slot.count;
  }
};

}  // namespace

void sum_runs(const SumLevel& level, const SortedList& list, const AccumulateArgs& call,
              const Partials& partials, cudaStream_t stream) {
  dispatch_floating(list.values.dtype, [&]<typename In>() {
    launch_sum_runs</*kMayNarrow=*/true>({level, list.entries, call.table, call.update, partials},
                                         Rows<In>{list.values, list.counts}, stream);
  });
}

}  // namespace gpuops::embedding
