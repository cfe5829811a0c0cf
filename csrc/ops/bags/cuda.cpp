#include "kernels/bags/launch.h"
#include "ops/bags/backend.h"
#include "ops/segments/gpu.h"

namespace gpuops::bags {
namespace {

struct CudaBackend {
  static void pool(const char* /*op*/, const at::Tensor& weight, const PoolArgs& args) {
    if (args.bags.count == 0 || args.table.width == 0) return;
    const Feature feature{args.table, 0, args.bags.mode};
    pool_features(weight, {{&feature, 1},
                           {args.bags.count, args.ids, args.bags},
                           args.out,
                           args.table.width,
                           args.max_positions});
  }

  static void pool_features(const at::Tensor& out, const PoolFeaturesArgs& args) {
    const Gpu gpu(out);
    const PoolPlan plan = plan_pool(args, gpu.limits());
    gpu.run(plan,
            [&](void* workspace, auto stream) { launch_pool(plan, args, workspace, stream); });
  }

  static void stack(const at::Tensor& keys, const StackArgs& args) {
    const IdsPlan plan = plan_stack(args);
    Gpu(keys).run(
        plan, [&](void* workspace, auto stream) { launch_stack(plan, args, workspace, stream); });
  }

  static void feature_dots(const at::Tensor& out, const FeatureDotsArgs& args) {
    const IdsPlan plan = plan_feature_dots(args);
    Gpu(out).run(plan, [&](void* workspace, auto stream) {
      launch_feature_dots(plan, args, workspace, stream);
    });
  }

  static void share_out(const char* /*op*/, const at::Tensor& grad, const Job& job,
                        const Bags& bags) {
    const Gpu gpu(grad);
    const SharePlan plan = plan_share_out(job, bags, gpu.limits(), segments::scratch_sizes(gpu));
    gpu.run(plan, [&](void* workspace, auto stream) {
      launch_share_out(plan, job, bags, workspace, stream);
    });
  }

  static void dots(const at::Tensor& out, const BagDotsArgs& args) {
    if (args.ids.count == 0 || args.bags.count == 0 || args.table.width == 0) {
      out.zero_();
      return;
    }
    const BagDotsPlan plan = plan_bag_dots(args);
    Gpu(out).run(plan, [&](void* workspace, auto stream) {
      launch_bag_dots(plan, args, workspace, stream);
    });
  }

  static uint32_t read(const uint32_t* number) { return Gpu::read(number); }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::bags
