// What the CUDA binding calls. Each launcher only enqueues work on `stream`.
#pragma once

#include "kernels/bags/plan.h"
#include "kernels/common/stream.h"

namespace gpuops::bags {

void launch_pool(const PoolPlan& plan, const PoolFeaturesArgs& args, void* workspace,
                 cudaStream_t stream);

void launch_stack(const IdsPlan& plan, const StackArgs& args, void* workspace, cudaStream_t stream);
void launch_feature_dots(const IdsPlan& plan, const FeatureDotsArgs& args, void* workspace,
                         cudaStream_t stream);

// Gives each id its share of its bag's row of `job.values`, and sums those by id.
void launch_share_out(const SharePlan& plan, const segments::Job& job, const Bags& bags,
                      void* workspace, cudaStream_t stream);

void launch_bag_dots(const BagDotsPlan& plan, const BagDotsArgs& args, void* workspace,
                     cudaStream_t stream);

// A stage of launch_pool: lists the features by their numbers of ids, the most first.
void order_features(const FeatureBags& input, int features, uint32_t* order, cudaStream_t stream);

}  // namespace gpuops::bags
