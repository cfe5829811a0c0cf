#pragma once

#include "kernels/common/tree.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/reduce/stage.cuh"

namespace gpuops::reduce {

// With at most a few elements an output, a thread takes several outputs, a block's width apart, to
// have enough loads in flight. Any layout will do: L1 serves what neighbouring loads share.
template <typename In, typename R, typename Map>
__global__ void __launch_bounds__(kBlockThreads)
    elementwise_kernel(const __grid_constant__ Stage<Map> stage) {
  constexpr int kOutputs = elementwise_outputs(sizeof(In));
  const Shape& shape = stage.shape;
  const int length = shape.length;
  const int64_t first = int64_t{blockIdx.x} * kBlockThreads * kOutputs + threadIdx.x;
  if (first >= shape.outputs) return;
  const int span = min(shape.outputs - first, int64_t{kBlockThreads} * kOutputs);
  int64_t offsets[kOutputs];
  offsets_of(shape.kept, first, kBlockThreads, offsets);
  stage.begin();

  Packed<In, 1> loaded[kMaxElementwiseLength][kOutputs];
#pragma unroll
  for (int index = 0; index < kMaxElementwiseLength; ++index) {
    if (index >= length) break;
    const In* in = static_cast<const In*>(stage.in) + shape.reduced.offset_of<uint32_t>(index);
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) {
      if (i * kBlockThreads < span) loaded[index][i].load(in + offsets[i]);
    }
  }

  using Outputs = Abreast<R, kOutputs>;
  auto states = Outputs::identity();
  if (length > 0) {
    states = Outputs::from_leaf(subtree<typename Outputs::Leaf, kMaxElementwiseLength>(
                                    length,
                                    [&](int index) {
                                      typename R::Value values[kOutputs];
#pragma unroll
                                      for (int i = 0; i < kOutputs; ++i)
                                        values[i] = widen(loaded[index][i].unpack()[0]);
                                      stage.map.apply(values);
                                      return Outputs::Leaf::lift(values, index);
                                    }),
                                0);
  }
  stage.sink.template write<R>(states.of, first, kBlockThreads, shape.outputs);
}

}  // namespace gpuops::reduce
