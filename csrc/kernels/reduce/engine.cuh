// Runs a plan with any input type, reducer and element map.
#pragma once

#include <stdexcept>

#include "kernels/common/merge.cuh"
#include "kernels/common/workspace_layout.h"
#include "kernels/reduce/columns.cuh"
#include "kernels/reduce/elementwise.cuh"
#include "kernels/reduce/gathered.cuh"
#include "kernels/reduce/grid_plan.h"
#include "kernels/reduce/rows.cuh"
#include "kernels/reduce/short_rows.cuh"

namespace gpuops::reduce {

template <typename In, typename R, typename Map>
void run_first_stage(const Plan& plan, const Stage<Map>& stage, cudaStream_t stream) {
  LaunchShape shape{.blocks = plan.grid.blocks,
                    .threads = dim3(plan.grid.threads),
                    .shared_bytes = stage.shared_bytes,
                    .start = Start::kEarly};
  switch (plan.strategy) {
    case Strategy::kEmpty:
      return;
    case Strategy::kElementwise:
      return launch(elementwise_kernel<In, R, Map>, shape, stream, stage);
    case Strategy::kShortRows:
      return launch(short_rows_kernel<In, R, Map>, shape, stream, stage);
    case Strategy::kRows:
    case Strategy::kOuterAndInner: {
      const bool is_one_run =
          plan.shape.reduced.rank == 1 && plan.shape.reduced.dims[0].stride == 1;
      return launch(is_one_run ? rows_kernel<In, R, true, Map> : rows_kernel<In, R, false, Map>,
                    shape, stream, stage);
    }
    case Strategy::kGathered:
      return launch(gathered_kernel<R, Map>, shape, stream, stage, plan.gather);
    case Strategy::kColumns:
    case Strategy::kFoldedColumns: {
      constexpr int kVector =
          columns_vector(sizeof(In), std::is_same_v<R, LogSumExp<typename R::Value>>);
      shape.threads = dim3(plan.columns.lanes, plan.columns.teams);
      return launch(plan.columns.vector > 1   ? columns_kernel<In, R, kVector, 1, Map>
                    : plan.columns.spread > 1 ? columns_kernel<In, R, 1, kColumnsSpread, Map>
                                              : columns_kernel<In, R, 1, 1, Map>,
                    shape, stream, stage);
    }
  }
}

template <typename In, typename R, typename Map>
void run_plan(const Plan& plan, const void* in, const Map& map, const Sink& results,
              void* workspace, cudaStream_t stream) {
  if (state_bytes(plan) != sizeof(typename R::State) ||
      is_associative(plan.op, plan.dtype) != R::kIsAssociative) {
    throw std::logic_error("gpuops: the plan was made for another reducer");
  }
  const MergePlan& merge = plan.merge;
  const Sink first_sink =
      plan.stages > 1 ? Sink{.partials = workspace, .layout = merge.places} : results;
  run_first_stage<In, R, Map>(plan,
                              {in, static_cast<const In*>(in) + plan.input_extent, map,
                               static_cast<unsigned>(plan.shared_bytes), plan.splits, plan.rows,
                               plan.columns, plan.shape, first_sink},
                              stream);
  void* partials = buffer_at<char>(workspace, plan.groups_offset);
  if (plan.stages == 3) {
    launch_merge<R>(plan.group_merge, workspace,
                    {.partials = partials, .layout = StridedLayout::linear(1)}, stream);
  }
  if (plan.stages > 1) launch_merge<R>(merge, partials, results, stream);
}

}  // namespace gpuops::reduce
