#include "ops/sort/backend.h"
#include "ops/sort/slices.h"

namespace gpuops::sort {
namespace {

struct CpuBackend {
  static void sort(const Call& call, const Tensors& tensors) {
    const Slices slices(listed(call.axes));
    const auto [keys, indices] =
        slices.join(tensors.source_keys).sort(/*stable=*/true, slices.dim(), call.descending);
    slices.store(tensors.keys, keys);
    if (tensors.indices.defined()) slices.store(tensors.indices, indices);
    if (tensors.values.defined()) {
      slices.store(bits_of(tensors.values),
                   slices.join(bits_of(tensors.source_values)).gather(slices.dim(), indices));
    }
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::sort
