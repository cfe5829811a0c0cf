#include "kernels/broadcast/dims.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <stdexcept>
#include <string>

#include "kernels/broadcast/tuning.h"
#include "kernels/common/alignment.h"
#include "kernels/common/stable_sort_few.h"

namespace gpuops::broadcast {
namespace {

void check_room(size_t dims, size_t room) {
  if (dims <= room) return;
  throw std::runtime_error("gpuops: the operands' strides leave more than " + std::to_string(room) +
                           " dims that do not merge. Pass contiguous operands of fewer dims.");
}

// The dims as one operand sees them.
Dims own_dims(const Dims& dims, Slot slot) {
  Dims own;
  for (const Dim& dim : dims) own.push_back({dim.size, {dim.strides[slot]}});
  return merged(own);
}

uint64_t reciprocal_of(uint64_t size) {
  const __uint128_t power = __uint128_t{1} << (63 + std::bit_width(size - 1));
  return static_cast<uint64_t>((power + size - 1) / size);
}

int64_t distinct_elements(const Problem& problem, int slot) {
  if (problem.operands[slot].data == nullptr) return 0;
  int64_t count = 1;
  for (const Dim& dim : problem.dims) count *= dim.strides[slot] != 0 ? dim.size : 1;
  return count;
}

int64_t bytes_of(const Problem& problem, int slot) {
  return distinct_elements(problem, slot) * size_of(problem.operands[slot].dtype);
}

}  // namespace

Dims dims_of(const Problem& problem) {
  Dims dims;
  for (const Dim& dim : std::views::reverse(problem.dims)) {
    if (dim.size != 1) dims.push_back(dim);
  }
  return dims;
}

int64_t elements(const Dims& dims) {
  int64_t product = 1;
  for (const Dim& dim : dims) product *= dim.size;
  return product;
}

Dims sorted_by(Slot slot, Dims dims) {
  stable_sort_few(dims,
                  [&](const Dim& dim) { return static_cast<uint64_t>(dim.strides[slot]) - 1; });
  return dims;
}

Dims merged(const Dims& dims) {
  Dims result;
  for (const Dim& dim : dims) {
    if (dim.size == 1) continue;
    const auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * result.back().size;
    };
    if (!result.empty() && std::ranges::equal(dim.strides, result.back().strides, continues)) {
      result.back().size *= dim.size;
    } else {
      result.push_back(dim);
    }
  }
  return result;
}

IndexMap index_map(const Dims& dims, Slot slot) {
  const Dims own = own_dims(dims, slot);
  check_room(own.size(), kMaxDims);
  IndexMap map{.rank = std::max(static_cast<int>(own.size()), 1)};
  std::ranges::transform(own, map.dims, [](const Dim& dim) {
    return IndexMap::Extent{dim.size, dim.strides[0], reciprocal_of(dim.size)};
  });
  return map;
}

JointLayout joint_layout(const Dims& dims) {
  check_room(dims.size(), kMaxDims);
  JointLayout layout{.rank = std::max(static_cast<int>(dims.size()), 1)};
  for (size_t i = 0; i < dims.size(); ++i) {
    layout.dims[i].size = dims[i].size;
    std::ranges::copy(dims[i].strides, layout.dims[i].strides);
  }
  return layout;
}

StridedLayout strided_layout(const Dims& dims, Slot slot) {
  const Dims own = own_dims(dims, slot);
  check_room(own.size(), StridedLayout::kMaxRank);
  StridedLayout layout;
  for (const Dim& dim : own) layout.add_outer(dim.size, dim.strides[0]);
  return layout;
}

Access access_of(const Operand& operand, Slot slot, const Dims& along, const Dims& across) {
  const Dims own = own_dims(along, slot);
  if (own.empty()) return Access::kSplat;
  // A quad must not straddle two runs. The kernels gather the one at the very end themselves.
  const int64_t run = own.size() == 1 ? 0 : own[0].size;
  if (own[0].strides[0] == 0) return run % kQuad == 0 ? Access::kSplat : Access::kGather;

  Alignment alignment(operand.data, operand.dtype);
  alignment.along(run, own[0].strides[0]);
  for (const Dim& dim : own | std::views::drop(1)) alignment.stepping(dim.strides[0]);
  for (const Dim& dim : across) alignment.stepping(dim.strides[slot]);
  if (alignment.elements() < kQuad) return Access::kGather;
  const bool has_octets = size_of(operand.dtype) == 2 && alignment.elements() > kQuad;
  return has_octets ? Access::kOctets : Access::kQuads;
}

std::optional<Dtype> common_dtype(const Problem& problem, const std::vector<Slot>& slots) {
  const Dtype dtype = problem.operands[slots[0]].dtype;
  const bool is_common = std::ranges::all_of(slots, [&](Slot slot) {
    return problem.operands[slot].data == nullptr || problem.operands[slot].dtype == dtype;
  });
  return is_common && problem.arithmetic == Dtype::kFloat32 ? std::optional(dtype) : std::nullopt;
}

Slot largest_operand(const Problem& problem) {
  const auto bytes = [&](int slot) { return bytes_of(problem, slot); };
  return static_cast<Slot>(std::ranges::max(std::views::iota(0, int{kSlots}), {}, bytes));
}

double coalescing(const Problem& problem, const Dim& dim) {
  // In units of one pass of vector loads. A strided operand that is read once wastes its sectors
  // too, while one that is reused only costs loads from the cache.
  constexpr double kWastedSectors = 8;
  const auto total = static_cast<double>(elements(problem.dims));
  double cost = std::max(1.0, kGradientColumns / static_cast<double>(dim.size));
  for (int slot = 0; slot < kSlots; ++slot) {
    if (dim.strides[slot] <= 1) continue;
    const double share = static_cast<double>(distinct_elements(problem, slot)) / total;
    cost += (slot < kOut ? 1 : 0) + kWastedSectors * share;
  }
  return 1 / cost;
}

int64_t workspace_budget(const Problem& problem) {
  int64_t bytes = 0;
  for (int slot = 0; slot < kSlots; ++slot) bytes += bytes_of(problem, slot);
  return std::max(kFreeWorkspaceBytes, bytes / kOperandBytesPerWorkspaceByte);
}

}  // namespace gpuops::broadcast
