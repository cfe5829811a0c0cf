#include "kernels/segments/row_source.cuh"
#include "kernels/segments/row_writer.cuh"
#include "kernels/segments/runs.cuh"

namespace gpuops::segments {
namespace {

void sum_rows(const RunsArgs& args, const RowsView& values, const uint32_t* counts,
              cudaStream_t stream) {
  dispatch_floating(values.dtype, [&]<typename In>() {
    launch_runs<Sum, RowWriter, /*kMayNarrow=*/true>(args, Rows<In>{values, counts}, stream);
  });
}

}  // namespace

void sum_partials(const RunsArgs& args, const Partials& earlier, cudaStream_t stream) {
  sum_rows(args, rows_of_partials(earlier, args.table), earlier.counts, stream);
}

void launch_row_sums(const Plan& plan, const Job& job, void* workspace, cudaStream_t stream) {
  const auto sum_values = [&](const RunsArgs& args) {
    sum_rows(args, job.values, nullptr, stream);
  };
  launch_segments(plan, job, {sum_values, sum_partials}, workspace, stream);
}

}  // namespace gpuops::segments
