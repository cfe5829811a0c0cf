// The gradient of the weights. Edges are taken in their groups, so a target's row comes from L1,
// and head after head, so that the L2 has to hold only one head's columns of x.

#include "kernels/common/device_assert.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/scatter/columns.cuh"
#include "kernels/scatter/launch.h"
#include "kernels/scatter/tuning.h"

namespace gpuops::scatter {
namespace {

struct Edge {
  uint32_t position;
  uint32_t source;
  uint32_t target;
};

__device__ void read_edges(const Edges& edges, uint32_t first, Edge (&read)[kDotsPerTeam]) {
  bool is_valid = true;
#pragma unroll
  for (int i = 0; i < kDotsPerTeam; ++i) {
    const uint32_t at = min(first + i, edges.count - 1);
    const auto [position, target] = edges.by_target.entries[at];
    read[i] = {position, edges.neighbours ? edges.neighbours[at] : position, target};
    is_valid &= position < edges.count && read[i].source < edges.sources.num_rows &&
                target < edges.targets.num_rows;
  }
  GPUOPS_DEVICE_ASSERT(is_valid, "by_target was not made from these edges");
}

// A team of lanes owns one head of a few adjacent edges, and a lane every so many vectors of it.
// `Rival` is the type of a contest's rows, or void.
template <typename T, int kVector, typename Rival>
__global__ void __launch_bounds__(kBlockThreads)
    edge_dots_kernel(const __grid_constant__ EdgeDots job, uint32_t blocks_per_head) {
  using Acc = Accumulator<T>;
  const int64_t head = blockIdx.x / blocks_per_head;
  const uint32_t first = (blockIdx.x % blocks_per_head * blockDim.y + threadIdx.y) * kDotsPerTeam;
  Edge edges[kDotsPerTeam];
  read_edges(job.edges, first, edges);

  Acc dots[kDotsPerTeam] = {};
  for (int64_t column = head * job.head_width + threadIdx.x * kVector;
       column < (head + 1) * job.head_width; column += blockDim.x * kVector) {
    const Columns<T> x(job.x, column);
    const Columns<T> y(job.y, column);
    Packed<T, kVector> xs[kDotsPerTeam];
    Packed<T, kVector> ys[kDotsPerTeam];
#pragma unroll
    for (int i = 0; i < kDotsPerTeam; ++i) {
      xs[i].load(x.in_row(edges[i].source));
      ys[i].load(y.in_row(edges[i].target));
    }
#pragma unroll
    for (int i = 0; i < kDotsPerTeam; ++i) {
      Acc a[kVector];
      Acc b[kVector];
      widen(xs[i], a);
      widen(ys[i], b);
      if constexpr (!std::is_void_v<Rival>) {
        typename Referee<Rival, kVector>::Loaded contest;
        Referee<Rival, kVector>(job.contest, column)
            .load(edges[i].source, edges[i].target, edges[i].position, contest);
#pragma unroll
        for (int k = 0; k < kVector; ++k) {
          if (!contest.won(k)) a[k] = b[k] = 0;
        }
      }
#pragma unroll
      for (int k = 0; k < kVector; ++k) dots[i] = fma(a[k], b[k], dots[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < kDotsPerTeam; ++i) {
    for (int distance = 1; distance < blockDim.x; distance *= 2) {
      dots[i] += __shfl_xor_sync(~0U, dots[i], distance);
    }
    if (threadIdx.x == 0 && first + i < job.edges.count) {
      static_cast<Acc*>(job.out)[edges[i].position * job.heads + head] = dots[i];
    }
  }
}

}  // namespace

void launch_edge_dots(const EdgeDotsPlan& plan, const EdgeDots& job, cudaStream_t stream) {
  const auto run = [&]<typename T, typename Rival>() {
    dispatch_vector<T>(plan.vector, [&]<int kVector>() {
      launch(edge_dots_kernel<T, kVector, Rival>,
             {plan.blocks_per_head * job.heads, dim3(plan.lanes, kBlockThreads / plan.lanes)},
             stream, job, plan.blocks_per_head);
    });
  };
  if (job.contest.rivals.data) {
    dispatch_floating(job.contest.rivals.dtype,
                      [&]<typename T>() { run.template operator()<Accumulator<T>, T>(); });
  } else {
    dispatch_floating(job.x.dtype, [&]<typename T>() { run.template operator()<T, void>(); });
  }
}

}  // namespace gpuops::scatter
