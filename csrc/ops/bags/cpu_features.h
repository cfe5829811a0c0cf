// Several features on the CPU. Each raises for any bad id or offset, and names the feature.
#pragma once

#include "kernels/bags/problem.h"

namespace gpuops::bags {

void pool_features_on_cpu(const PoolFeaturesArgs& args);
void stack_on_cpu(const StackArgs& args);
void feature_dots_on_cpu(const FeatureDotsArgs& args);

}  // namespace gpuops::bags
