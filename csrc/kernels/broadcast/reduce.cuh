// Runs a reduction's plan with any reducer. Each file of instances/ compiles one.
#pragma once

#include "kernels/broadcast/stages.cuh"
#include "kernels/broadcast/streams.cuh"
#include "kernels/broadcast/tiled_reduce.cuh"
#include "kernels/common/merge.cuh"

namespace gpuops::broadcast {

template <typename R>
void run_plan(const ReducePlan& plan, const Sink& results, void* workspace, cudaStream_t stream) {
  const bool has_merge = plan.merge.outputs > 0;
  const Sink sink = has_merge ? Sink{.partials = workspace} : results;
  const reduce::ElementMap map{reduce::Map::kIdentity, results.reverses};
  const auto run = [&](auto kernel, const auto& argument, int64_t blocks) {
    launch(kernel, {.blocks = blocks, .threads = kBlockThreads, .start = Start::kEarly}, stream,
           argument, sink, map);
  };
  if (const auto* streams = std::get_if<Streams>(&plan.first_stage)) {
    dispatch_known(plan.common_dtype, [&]<typename Common>() {
      // Only sums are common enough to be worth a kernel for each dtype.
      using Known = std::conditional_t<std::is_same_v<R, Sum<float>>, Common, void>;
      run(streams->is_rows ? rows_kernel<R, Known> : columns_kernel<R, Known>, *streams,
          streams->blocks);
    });
  } else if constexpr (std::is_same_v<typename R::Value, float>) {
    const auto& tiles = std::get<Tiles>(plan.first_stage);
    run(tiles.grid.shape == TileShape::kNarrow ? tiled_reduce_kernel<R, true>
                                               : tiled_reduce_kernel<R, false>,
        tiles, tiles.grid.blocks);
  }
  if (has_merge) launch_merge<R>(plan.merge, workspace, results, stream);
}

template <template <typename> typename R>
void run_reducer(const ReducePlan& plan, const Sink& results, void* workspace,
                 cudaStream_t stream) {
  if (plan.arithmetic == Dtype::kFloat64)
    return run_plan<R<double>>(plan, results, workspace, stream);
  run_plan<R<float>>(plan, results, workspace, stream);
}

}  // namespace gpuops::broadcast
