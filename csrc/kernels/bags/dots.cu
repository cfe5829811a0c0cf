#include "kernels/bags/members.cuh"
#include "kernels/bags/tuning.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/vector.cuh"

namespace gpuops::bags {
namespace {

// A team of lanes owns a few adjacent ids, and a lane every so many vectors of their rows.
template <typename T, int kVector>
__global__ void __launch_bounds__(kBlockThreads)
    bag_dots_kernel(const __grid_constant__ BagDotsArgs args, const Members members) {
  const TableView& table = args.table;
  const uint32_t first = (blockIdx.x * blockDim.y + threadIdx.y) * kMembersPerThread;
  const T* table_rows[kMembersPerThread] = {};
  const T* grad_rows[kMembersPerThread] = {};
#pragma unroll
  for (int i = 0; i < kMembersPerThread; ++i) {
    if (first + i >= args.ids.count || members.rows[first + i] == table.num_rows) continue;
    table_rows[i] = static_cast<const T*>(table.data) + members.rows[first + i] * table.row_stride;
    grad_rows[i] = static_cast<const T*>(args.grad.data) +
                   members.bags[first + i] * args.grad.rows.dims[0].stride;
  }

  Accumulator<T> dots[kMembersPerThread] = {};
  for (int64_t column = threadIdx.x * kVector; column < table.width;
       column += blockDim.x * kVector) {
    Packed<T, kVector> values[kMembersPerThread] = {};
    Packed<T, kVector> grads[kMembersPerThread] = {};
#pragma unroll
    for (int i = 0; i < kMembersPerThread; ++i) {
      if (!table_rows[i]) continue;
      values[i].load(table_rows[i] + column * table.column_stride);
      grads[i].load(grad_rows[i] + column * args.grad.column_stride);
    }
#pragma unroll
    for (int i = 0; i < kMembersPerThread; ++i) {
#pragma unroll
      for (int k = 0; k < kVector; ++k) {
        dots[i] = fma(widen(values[i].unpack()[k]), widen(grads[i].unpack()[k]), dots[i]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kMembersPerThread; ++i) {
    for (int distance = 1; distance < blockDim.x; distance *= 2) {
      dots[i] += __shfl_xor_sync(~0U, dots[i], distance);
    }
    if (threadIdx.x == 0 && first + i < args.ids.count) {
      write_scalar(args.out, args.out_dtype, first + i, dots[i]);
    }
  }
}

}  // namespace

void launch_bag_dots(const BagDotsPlan& plan, const BagDotsArgs& args, void* workspace,
                     cudaStream_t stream) {
  const Members members = members_in(workspace, plan.members);
  list_members(args.ids, args.bags, members, stream);
  dispatch_floating(args.table.dtype, [&]<typename T>() {
    dispatch_power_of_two<1, kMaxVectorBytes / sizeof(T)>(plan.vector, [&]<int kVector>() {
      launch(bag_dots_kernel<T, kVector>,
             {plan.blocks, dim3(plan.lanes, kBlockThreads / plan.lanes)}, stream, args, members);
    });
  });
}

}  // namespace gpuops::bags
