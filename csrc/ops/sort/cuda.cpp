#include "kernels/sort/launch.h"
#include "ops/common/gpu.h"
#include "ops/common/views.h"
#include "ops/sort/backend.h"
#include "ops/sort/slices.h"

namespace gpuops::sort {
namespace {

void place(Problem& problem, Slot slot, const at::Tensor& tensor) {
  if (!tensor.defined()) return;
  const bool is_source = slot == kSourceKeys || slot == kSourceValues;
  void* data = is_source ? address_to_read(tensor) : address_to_write(tensor);
  problem.operands[slot] = {data, static_cast<int>(tensor.element_size())};
  const at::IntArrayRef strides = tensor.strides();
  for (size_t dim = 0; dim < strides.size(); ++dim) problem.dims[dim].strides[slot] = strides[dim];
}

Problem problem_of(const Call& call, const Tensors& tensors) {
  Problem problem{.dtype = dtype_of(tensors.keys),
                  .descending = call.descending,
                  .is_in_place = tensors.keys.is_same(tensors.source_keys)};
  problem.dims.reserve(tensors.keys.dim());
  for (const int64_t size : tensors.keys.sizes()) problem.dims.push_back({.size = size});
  for (const int64_t dim : listed(call.axes)) problem.dims[dim].is_named = true;
  // Destinations come first, since taking a copy-on-write tensor's address to write moves it.
  place(problem, kKeys, tensors.keys);
  place(problem, kIndices, tensors.indices);
  place(problem, kValues, tensors.values);
  place(problem, kSourceKeys, tensors.source_keys);
  place(problem, kSourceValues, tensors.source_values);
  return problem;
}

int64_t length_of(const Call& call, const at::Tensor& keys) {
  int64_t length = 1;
  for (const int64_t dim : listed(call.axes)) length *= keys.size(dim);
  return length;
}

int64_t no_scratch(int64_t /*length*/, int /*key_bytes*/) { return 0; }

struct CudaBackend {
  static void sort(const Call& call, const Tensors& tensors) {
    if (wants_only_shapes(tensors.keys) || tensors.keys.numel() == 0) return;
    const Gpu gpu(tensors.keys);
    const int64_t length = length_of(call, tensors.keys);
    const Dtype dtype = dtype_of(tensors.keys);
    const DeviceLimits limits = gpu.limits();
    // A slice that takes several passes cannot have its values moved in place.
    if (tensors.values.defined() && tensors.values.is_same(tensors.source_values) &&
        length > longest_in_one_pass(dtype, limits)) {
      return sort_from_spare_values(call, tensors);
    }
    const Problem problem = problem_of(call, tensors);
    if (!can_plan(problem)) return sort_copies(call, tensors);
    const auto scratch = gpu.ask([](auto /*stream*/) { return &radix_scratch_bytes; }, &no_scratch);
    const Plan plan = plan_sort(problem, limits, scratch);
    gpu.run(plan, [&](void* workspace, auto stream) { launch_sort(plan, workspace, stream); });
  }

  static void sort_from_spare_values(const Call& call, Tensors tensors) {
    tensors.source_values = bits_of(tensors.values).clone();
    sort(call, tensors);
  }

  // Contiguous tensors with one sorted dim are always plannable.
  static void sort_copies(const Call& call, const Tensors& tensors) {
    const Slices slices(listed(call.axes));
    const auto packed_copy = [&](const at::Tensor& source) {
      return slices.join(source).clone(at::MemoryFormat::Contiguous);
    };
    Tensors packed;
    packed.source_keys = packed.keys = packed_copy(tensors.source_keys);
    if (tensors.indices.defined()) {
      packed.indices = empty_result(packed.keys, tensors.indices.scalar_type());
    }
    if (tensors.values.defined()) {
      packed.source_values = packed.values = packed_copy(bits_of(tensors.source_values));
    }
    sort({.axes = DimSet().set(slices.dim()), .descending = call.descending}, packed);
    slices.store(tensors.keys, packed.keys);
    if (tensors.indices.defined()) slices.store(tensors.indices, packed.indices);
    if (tensors.values.defined()) slices.store(bits_of(tensors.values), packed.values);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CUDA, m) { Operators<CudaBackend>::register_in(m); }
TORCH_LIBRARY_IMPL(gpuops, Meta, m) { Operators<CudaBackend>::register_in(m); }

}  // namespace gpuops::sort
