// The kernels that take each id of several features alone.

#include "kernels/bags/launch.h"
#include "kernels/bags/read_bags.cuh"
#include "kernels/bags/tuning.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/upload.cuh"
#include "kernels/segments/read_ids.cuh"

namespace gpuops::bags {
namespace {

// The bags of a block's range of ids, which leave each id a short search. The whole block probes at
// once, which narrows the range of each end by its number of threads in each step.
__device__ Span bags_around(const Bags& bags, uint32_t begin, uint32_t last) {
  if (!bags.offsets.data) return {};
  const uint32_t thread = threadIdx.y * blockDim.x + threadIdx.x;
  Span around{0, 0};
  for (uint32_t size = bags.count; size > 1;) {
    size = (size + kBlockThreads - 1) / kBlockThreads;
    const auto begins_by = [&](uint32_t first, uint32_t position) {
      const uint32_t probe = first + thread * size;
      return thread > 0 && probe < bags.count && bags.offsets[probe] <= position;
    };
    const bool is_before[] = {begins_by(around.begin, begin), begins_by(around.end, last)};
    around.begin += __syncthreads_count(is_before[0]) * size;
    around.end += __syncthreads_count(is_before[1]) * size;
  }
  return {around.begin, max(around.begin, around.end) + 1};
}

// The bag of each position. The searches go in step, so that their loads overlap.
template <int kCount>
__device__ void find_bags(const Bags& bags, Span around, const uint32_t (&positions)[kCount],
                          uint32_t (&found)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i)
    found[i] = bags.offsets.data ? around.begin : positions[i] / bags.length;
  const int64_t stride = bags.offsets.layout.dims[0].stride;
  const auto search = [&](const auto* offsets) {
    for (uint32_t size = around.size(); size > 1; size -= size / 2) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const uint32_t probe = found[i] + size / 2;
        if (__ldg(offsets + probe * stride) <= int64_t{positions[i]}) found[i] = probe;
      }
    }
  };
  if (bags.offsets.dtype == Dtype::kInt64) {
    search(static_cast<const int64_t*>(bags.offsets.data));
  } else {
    search(static_cast<const int32_t*>(bags.offsets.data));
  }
}

// The forward has checked the offsets. Bad ones would give a wrong bag here, but never a bad
// address.
__global__ void __launch_bounds__(kBlockThreads)
    stack_kernel(const StackedFeature* features, const __grid_constant__ StackArgs args) {
  constexpr int kPerBlock = kBlockThreads * kMembersPerThread;
  const FeatureBags& input = args.input;
  let_next_kernel_start();
  wait_for_previous_kernel();
  const uint32_t begin = blockIdx.x * kPerBlock;
  const Span around = bags_around(input.bags, begin, min(begin + kPerBlock, input.ids.count) - 1);
  const int64_t end = end_of_bags(input.bags, input.ids.count);
  uint32_t positions[kMembersPerThread];
  uint32_t bags[kMembersPerThread];
  int64_t ids[kMembersPerThread];
#pragma unroll
  for (int i = 0; i < kMembersPerThread; ++i)
    positions[i] = min(begin + i * kBlockThreads + threadIdx.x, input.ids.count - 1);
  find_bags(input.bags, around, positions, bags);
#pragma unroll
  for (int i = 0; i < kMembersPerThread; ++i)
    ids[i] = Member(input, positions[i], bags[i]).id_in(input.ids.values);
#pragma unroll
  for (int i = 0; i < kMembersPerThread; ++i) {
    const uint32_t position = begin + i * kBlockThreads + threadIdx.x;
    if (position >= input.ids.count) break;
    const uint32_t bag = bags[i];
    const int64_t id = ids[i];
    const Member member(input, position, bag);
    const StackedFeature feature = features[member.feature];
    const bool adds = position < end && feature.first_key >= 0;
    segments::assert_in_table(!adds || (0 <= id && id < feature.num_rows));
    args.keys[position] = adds ? feature.first_key + id : args.skipped_key;
    args.places[position] = adds ? member.bag * args.row_stride + feature.place : 0;
    if (!args.shares) continue;

    double share = 1;
    if (input.bags.weights) {
      const auto* weights = static_cast<const char*>(input.bags.weights);
      share = read_scalar(weights + member.weight_offset * size_of(args.weights_dtype),
                          args.weights_dtype);
    }
    if (adds && feature.mode == BagMode::kMean)
      share /= span_of(input.bags, bag, input.ids.count).size();
    write_scalar(args.shares, args.shares_dtype, position, share);
  }
}

// A team of lanes owns an id.
template <typename T>
__global__ void __launch_bounds__(kBlockThreads)
    feature_dots_kernel(const Feature* features, const __grid_constant__ FeatureDotsArgs args) {
  const FeatureBags& input = args.input;
  wait_for_previous_kernel();
  const uint32_t begin = blockIdx.x * blockDim.y;
  const uint32_t last = min(begin + blockDim.y, input.ids.count) - 1;
  const Span around = bags_around(input.bags, begin, last);
  const uint32_t position = min(begin + threadIdx.y, last);
  const Member member(input, position, bag_at(input.bags, position, around.begin, around.end - 1));

  Accumulator<T> dot = 0;
  if (position < end_of_bags(input.bags, input.ids.count)) {
    const Feature feature = features[member.feature];
    const TableView& table = feature.table;
    const int64_t id = member.id_in(input.ids.values);
    segments::assert_in_table(0 <= id && id < table.num_rows);
    const T* row = static_cast<const T*>(table.data) + id * table.row_stride;
    const T* grad = static_cast<const T*>(args.grad.data) + args.grad.rows.offset_of(member.bag) +
                    feature.first_column * args.grad.column_stride;
#pragma unroll 8
    for (int64_t column = threadIdx.x; column < table.width; column += kFeatureDotLanes) {
      dot = fma(widen(row[column * table.column_stride]),
                widen(grad[column * args.grad.column_stride]), dot);
    }
  }
  for (int distance = 1; distance < kFeatureDotLanes; distance *= 2) {
    dot += __shfl_xor_sync(~0U, dot, distance);
  }
  if (threadIdx.x == 0) static_cast<Accumulator<T>*>(args.out)[position] = dot;
}

}  // namespace

void launch_stack(const IdsPlan& plan, const StackArgs& args, void* workspace,
                  cudaStream_t stream) {
  auto* features = static_cast<StackedFeature*>(workspace);
  upload(args.features, features, stream);
  launch(stack_kernel, {plan.blocks, kBlockThreads, 0, Start::kEarly}, stream, features, args);
}

void launch_feature_dots(const IdsPlan& plan, const FeatureDotsArgs& args, void* workspace,
                         cudaStream_t stream) {
  auto* features = static_cast<Feature*>(workspace);
  upload(args.features, features, stream);
  dispatch_floating(args.grad.dtype, [&]<typename T>() {
    launch(feature_dots_kernel<T>,
           {plan.blocks, dim3(plan.lanes, kBlockThreads / plan.lanes), 0, Start::kEarly}, stream,
           features, args);
  });
}

}  // namespace gpuops::bags
