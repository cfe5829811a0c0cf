#include "kernels/segments/row_writer.cuh"
#include "kernels/segments/runs.cuh"

namespace gpuops::segments {
namespace {

// Each entry brings one row as it is: an id's values, or a partial.
template <typename In>
struct Rows {
  using Element = In;

  RowsView values;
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

  template <typename Reducer, int kVector>
  __device__ void take(Run<Reducer, kVector>& run, const Slot& slot,
                       const Vector<In, kVector>& loaded, int64_t /*column*/) const {
#pragma unroll
    for (int k = 0; k < kVector; ++k)
      run.values[k] = Reducer::combine(run.values[k], widen(loaded[k]));
    run.count += slot.count;
  }
};

void sum_rows(const RunsArgs& args, const RowsView& values, const uint32_t* counts,
              cudaStream_t stream) {
  dispatch_floating(values.dtype, [&]<typename In>() {
    launch_runs<Sum, RowWriter, /*kMayNarrow=*/true>(args, Rows<In>{values, counts}, stream);
  });
}

}  // namespace

void sum_partials(const RunsArgs& args, const Partials& earlier, cudaStream_t stream) {
  const RowsView values{.data = earlier.values,
                        .dtype = accumulator_of(args.table.dtype),
                        .rows = StridedLayout::linear(args.table.width),
                        .column_stride = 1};
  sum_rows(args, values, earlier.counts, stream);
}

void launch_row_sums(const Plan& plan, const Job& job, void* workspace, cudaStream_t stream) {
  const auto sum_values = [&](const RunsArgs& args) {
    sum_rows(args, job.values, nullptr, stream);
  };
  launch_segments(plan, job, {sum_values, sum_partials}, workspace, stream);
}

}  // namespace gpuops::segments
