#include "kernels/broadcast/functions.cuh"
#include "kernels/broadcast/launch.h"
#include "kernels/broadcast/layouts.cuh"
#include "kernels/broadcast/quads.cuh"
#include "kernels/common/launch.cuh"

namespace gpuops::broadcast {
namespace {

constexpr int kQuadSpacing = kBlockThreads * kQuad;
constexpr int kBlockValues = kBlockThreads * kValuesInFlight;

// A block owns a range of `out` in memory order, and a thread a few quads of it. Each operand has
// its own index map, so a contiguous one gets vector loads even beside one that must be gathered.
template <typename T, typename Index>
__global__ void __launch_bounds__(kBlockThreads, sizeof(T) == 4 ? 4 : 2)
    map_kernel(const __grid_constant__ MapPlan plan) {
  const Index first = Index{blockIdx.x} * kBlockValues + threadIdx.x * kQuad;
  const int left = min(plan.size - static_cast<int64_t>(first), int64_t{kBlockValues});
  const auto count = [&](int quad) { return left - quad * kQuadSpacing; };
  const auto access = [&](const Walk& walk) { return access_for(walk.access, left % kQuad != 0); };
  const auto place = [&](const Walk& walk) {
    return [&](int quad) { return MappedQuad<Index>{walk.map, first + quad * kQuadSpacing}; };
  };
  wait_for_previous_kernel();

  Fetched<T, kQuadsInFlight> lhs;
  Fetched<T, kQuadsInFlight> rhs;
  lhs.fetch(plan.lhs.operand, access(plan.lhs), place(plan.lhs), count);
  rhs.fetch(plan.rhs.operand, access(plan.rhs), place(plan.rhs), count);
  T values[kValuesInFlight];
  T others[kValuesInFlight];
  lhs.convert(plan.lhs.operand, access(plan.lhs), values);
  rhs.convert(plan.rhs.operand, access(plan.rhs), others);
  apply_to(values, others, plan.op);

  if (plan.adds_to_out) {
    Fetched<T, kQuadsInFlight> old;
    old.fetch(plan.out.operand, access(plan.out), place(plan.out), count);
    old.convert(plan.out.operand, access(plan.out), others);
#pragma unroll
    for (int i = 0; i < kValuesInFlight; ++i) values[i] = add(values[i], others[i]);
  }
  write_quads(plan.out.operand, access(plan.out), place(plan.out), count, values);
}

template <typename Known>
__device__ void map_one(const MapPlan& plan, uint32_t index) {
  const auto read = [&](const Walk& walk) {
    return widen(static_cast<const Known*>(walk.operand.data)[offset_of(walk.map, index)]);
  };
  float value[] = {read(plan.lhs)};
  apply_to(value, {read(plan.rhs)}, plan.op);
  static_cast<Known*>(plan.out.operand.data)[index] = narrow<Known>(value[0]);
}

// The same as map_kernel, for a plain call. A thread past the end reads the last whole quad again,
// and so needs no branches around its loads. The first block also takes what follows that quad.
template <typename Known>
__global__ void __launch_bounds__(kBlockThreads, kPlainMapBlocksPerSm)
    plain_map_kernel(const __grid_constant__ MapPlan plan) {
  const uint32_t first = blockIdx.x * kBlockValues + threadIdx.x * kQuad;
  const uint32_t in_quads = plan.size & -kQuad;
  const auto fetch = [&](const Walk& walk) {
    Fetched<float, kQuadsInFlight, Known> fetched;
    const auto index = [&](int quad) { return min(first + quad * kQuadSpacing, in_quads - kQuad); };
    const auto whole = [](int) { return kQuad; };
    const auto fetch_mapped = [&]<int kRank>() {
      const auto place = [&](int quad) {
        return MappedQuad<uint32_t, kRank>{walk.map, index(quad)};
      };
      fetched.fetch(walk.operand, walk.access, place, whole);
    };
    if (walk.map.rank == 1 && walk.access >= Access::kQuads) {
      const uint32_t ahead =
          (blockIdx.x + kMapBlocksAhead) * kBlockValues + threadIdx.x * kValuesInFlight;
      if (ahead < in_quads) prefetch_to_l2(static_cast<const Known*>(walk.operand.data) + ahead);
      fetched.fetch(
          walk.operand, Access::kQuads, [&](int quad) { return SpacedQuad{index(quad)}; }, whole);
    } else if (walk.map.rank == 2) {
      fetch_mapped.template operator()<2>();
    } else if (walk.map.rank == 3) {
      fetch_mapped.template operator()<3>();
    } else {
      fetch_mapped.template operator()<0>();
    }
    return fetched;
  };
  wait_for_previous_kernel();

  const auto lhs = fetch(plan.lhs);
  const auto rhs = fetch(plan.rhs);
  float values[kValuesInFlight];
  float others[kValuesInFlight];
  lhs.convert(plan.lhs.operand, plan.lhs.access, values);
  rhs.convert(plan.rhs.operand, plan.rhs.access, others);
  apply_to(values, others, plan.op);
#pragma unroll
  for (int quad = 0; quad < kQuadsInFlight; ++quad) {
    const uint32_t index = first + quad * kQuadSpacing;
    Vector<Known, kQuad> rounded;
#pragma unroll
    for (int i = 0; i < kQuad; ++i) rounded[i] = narrow<Known>(values[quad * kQuad + i]);
    // A streaming store leaves the L2 to the operand that is read again.
    using Unit = Word<sizeof(rounded)>;
    Unit word;
    memcpy(&word, &rounded, sizeof(word));
    if (index < in_quads) __stcs(static_cast<Unit*>(plan.out.operand.data) + index / kQuad, word);
  }
  const uint32_t left_over = in_quads + threadIdx.x;
  if (blockIdx.x == 0 && left_over < plan.size) map_one<Known>(plan, left_over);
}

auto kernel_for(const MapPlan& plan) {
  if (plan.arithmetic == Dtype::kFloat64) return map_kernel<double, uint64_t>;
  if (plan.arithmetic == Dtype::kInt64) return map_kernel<int64_t, uint64_t>;
  auto kernel = plan.size <= INT32_MAX ? map_kernel<float, uint32_t> : map_kernel<float, uint64_t>;
  dispatch_known(plan.plain_dtype, [&]<typename Known>() {
    if constexpr (!std::is_void_v<Known>) kernel = plain_map_kernel<Known>;
  });
  return kernel;
}

}  // namespace

void launch_map(const MapPlan& plan, cudaStream_t stream) {
  launch(kernel_for(plan),
         {.blocks = ceil_div(plan.size, kBlockValues),
          .threads = kBlockThreads,
          .start = Start::kEarly},
         stream, plan);
}

}  // namespace gpuops::broadcast
