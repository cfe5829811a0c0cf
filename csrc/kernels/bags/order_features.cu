// Every team takes equally many bags, so those of a feature with long bags take long. They go
// first, or the rest of the GPU would be left waiting for them.

#include "kernels/bags/launch.h"
#include "kernels/bags/read_bags.cuh"
#include "kernels/bags/tuning.h"
#include "kernels/common/launch.cuh"

namespace gpuops::bags {
namespace {

// A thread owns a feature. Whatever the offsets hold, the result is a permutation.
__global__ void __launch_bounds__(kMaxOrderedFeatures)
    order_features_kernel(const __grid_constant__ FeatureBags input, uint32_t* order) {
  __shared__ uint32_t ids_of[kMaxOrderedFeatures];
  let_next_kernel_start();
  wait_for_previous_kernel();
  const uint32_t feature = threadIdx.x;
  const uint32_t ids = bound_of(input, feature, input.batch) - bound_of(input, feature, 0);
  ids_of[feature] = ids;
  __syncthreads();
  uint32_t place = 0;
  for (uint32_t other = 0; other < blockDim.x; ++other) {
    place += ids_of[other] > ids || (ids_of[other] == ids && other < feature);
  }
  order[place] = feature;
}

}  // namespace

void order_features(const FeatureBags& input, int features, uint32_t* order, cudaStream_t stream) {
  launch(order_features_kernel, {1, dim3(features), 0, Start::kEarly}, stream, input, order);
}

}  // namespace gpuops::bags
