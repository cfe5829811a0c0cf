// Dims along which no index varies become columns where they can, so that fewer ids are sorted.

#include "ops/overrides/rows.h"

#include "ops/common/results.h"
#include "ops/common/views.h"
#include "ops/overrides/backends.h"
#include "ops/overrides/judge.h"

namespace gpuops::overrides {
namespace {

// Whether that dim of the values covers this one of the target, under the same indices throughout.
bool is_column(const Accumulation& all, int64_t dim, int64_t target_dim) {
  return all.walked[dim] == target_dim && all.values.size(dim) == all.shape[target_dim] &&
         std::ranges::all_of(
             all.indices, [&](const auto& index) { return is_constant_along(index.values, dim); });
}

int64_t trailing_columns(const Accumulation& all) {
  const int64_t rank = all.values.dim();
  const int64_t target_rank = std::ssize(all.shape);
  int64_t count = 0;
  while (count < std::min(rank, target_rank) &&
         is_column(all, rank - 1 - count, target_rank - 1 - count)) {
    ++count;
  }
  return count;
}

// The target's last dim is the indexed one, and all the others can be columns.
bool has_leading_columns(const Accumulation& all) {
  const int64_t last = std::ssize(all.shape) - 1;
  if (last == 0 || all.values.dim() != last + 1) return false;
  for (int64_t dim = 0; dim < last; ++dim) {
    if (!is_column(all, dim, dim)) return false;
  }
  return true;
}

// The ids over the values' dims from `first` to `end`. `steps` has what each of the target's dims
// adds to an id.
std::optional<at::Tensor> ids_over(const Accumulation& all, int64_t first, int64_t end,
                                   at::IntArrayRef steps, int64_t num_rows) {
  const at::IntArrayRef shape = all.values.sizes().slice(first, end - first);
  const auto strides_of = [&](const at::Tensor& index) {
    return index.strides().slice(first, end - first);
  };
  const Accumulation::Index& only = all.indices[0];
  if (all.indices.size() == 1 && !all.wraps && all.shape[only.dim] == num_rows) {
    return only.values.as_strided(shape, strides_of(only.values));
  }

  at::DimVector own_steps;
  for (int64_t dim = first; dim < end; ++dim) {
    own_steps.push_back(all.walked[dim] == Accumulation::kNoDim ? 0 : steps[all.walked[dim]]);
  }
  const std::optional<StridedLayout> unindexed = StridedLayout::collapse(shape, own_steps);
  if (!unindexed || all.indices.size() > FlatIds::kMaxIndices) return std::nullopt;
  FlatIds flat{.unindexed = *unindexed,
               .wraps = all.wraps,
               .count = static_cast<uint32_t>(c10::multiply_integers(shape))};
  for (const auto& [index, dim] : all.indices) {
    const std::optional<StridedLayout> layout = StridedLayout::collapse(shape, strides_of(index));
    if (!layout) return std::nullopt;
    flat.indices[flat.index_count++] = {
        {address_to_read(index), dtype_of(index), *layout}, all.shape[dim], steps[dim]};
  }
  at::Tensor ids = empty_beside(all.values, c10::fromIntArrayRefKnownNonNegative(shape), at::kLong);
  ids.is_cpu() ? flat_ids_on_cpu(flat, ids) : flat_ids_on_cuda(flat, ids);
  return ids;
}

}  // namespace

std::optional<Rows> rows_of(const Accumulation& accumulation) {
  const at::Tensor& values = accumulation.values;
  const at::IntArrayRef shape = accumulation.shape;
  const bool is_transposed = has_leading_columns(accumulation);
  const int64_t columns = is_transposed ? 0 : trailing_columns(accumulation);
  const int64_t first = is_transposed ? values.dim() - 1 : 0;
  const int64_t end = values.dim() - columns;

  at::DimVector steps(shape.size(), 0);
  int64_t num_rows = 1;
  for (int64_t dim = std::ssize(shape) - columns - 1; dim >= first; --dim) {
    steps[dim] = num_rows;
    num_rows *= shape[dim];
  }
  at::DimVector values_shape(values.sizes().slice(first, end - first));
  const int64_t count = c10::multiply_integers(values_shape);
  if (std::max(count, num_rows) > kMaxIdsOrRows) return std::nullopt;
  std::optional<at::Tensor> ids = ids_over(accumulation, first, end, steps, num_rows);
  if (!ids) return std::nullopt;
  values_shape.push_back(values.numel() / count);
  return Rows{is_transposed ? values.reshape({-1, count}).t() : values.reshape(values_shape),
              *std::move(ids), num_rows, is_transposed};
}

}  // namespace gpuops::overrides
