#include "ops/common/overlap.h"

#include <c10/util/SmallVector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

namespace gpuops {
namespace {

int64_t address_of(const at::Tensor& tensor) {
  return reinterpret_cast<intptr_t>(tensor.const_data_ptr());
}

// The bytes from a tensor's first element to the end of its last. With a period, dims that step by
// whole periods are left out, which gives the extent of the addresses modulo that period.
int64_t extent_of(const at::Tensor& tensor, int64_t period = 0) {
  int64_t extent = tensor.element_size();
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    const int64_t step = tensor.stride(dim) * tensor.element_size();
    if (period == 0 || step % period != 0) extent += (tensor.size(dim) - 1) * step;
  }
  return extent;
}

// The bytes that a tensor occupies.
struct Footprint {
  struct Dim {
    int64_t size;
    int64_t step;
  };

  explicit Footprint(const at::Tensor& tensor)
      : begin(address_of(tensor)), element_size(tensor.element_size()) {
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      const int64_t step = tensor.stride(dim) * element_size;
      if (step > 0) dims.push_back({tensor.size(dim), step});
    }
  }

  [[nodiscard]] int64_t end() const {
    int64_t end = begin + element_size;
    for (const Dim& dim : dims) end += (dim.size - 1) * dim.step;
    return end;
  }

  // The same bytes modulo `period`, beginning in the period that starts at `origin`.
  [[nodiscard]] Footprint folded(int64_t period, int64_t origin) const {
    Footprint rest = *this;
    rest.begin = origin + ((begin - origin) % period + period) % period;
    const auto whole_periods =
        std::ranges::remove_if(rest.dims, [&](const Dim& dim) { return dim.step % period == 0; });
    rest.dims.erase(whole_periods.begin(), whole_periods.end());
    return rest;
  }

  int64_t begin;
  int64_t element_size;
  c10::SmallVector<Dim> dims;
};

// Two footprints are disjoint if one of their steps is a period in which they keep to their own
// bytes, as two column slices of one matrix do. `folds` bounds the search for periods in periods.
bool are_disjoint(const Footprint& a, const Footprint& b, int folds) {
  if (a.end() <= b.begin || b.end() <= a.begin) return true;
  if (folds == 0) return false;
  const auto separates = [&](const Footprint::Dim& dim) {
    const int64_t period = dim.step;
    const Footprint first = a.folded(period, a.begin);
    Footprint second = b.folded(period, a.begin);
    if (first.end() - first.begin > period || second.end() - second.begin > period) return false;
    if (!are_disjoint(first, second, folds - 1)) return false;
    second.begin -= period;  // its end may wrap around
    return are_disjoint(first, second, folds - 1);
  };
  return std::ranges::any_of(a.dims, separates) || std::ranges::any_of(b.dims, separates);
}

// A tensor's addresses, or their remainders by a period.
struct Range {
  int64_t begin;
  int64_t end;
  size_t index;  // of the tensor
};

using Ranges = std::vector<Range>;

// A radix sort on the bits that differ. Comparing thousands of addresses would cost more than all
// the rest of a call.
void sort_by_begin(Ranges& ranges) {
  constexpr int kDigitBits = 10;
  constexpr size_t kDigits = size_t{1} << kDigitBits;
  if (ranges.size() < kDigits / 4) {
    std::ranges::sort(ranges, {}, &Range::begin);
    return;
  }
  uint64_t differing = 0;
  for (const Range& range : ranges) differing |= range.begin ^ ranges.front().begin;
  Ranges sorted(ranges.size());
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    differing &= ~((kDigits - 1) << shift);
    const auto digit_of = [&](const Range& range) {
      return (range.begin >> shift) & (kDigits - 1);
    };
    std::array<size_t, kDigits> places{};
    for (const Range& range : ranges) ++places[digit_of(range)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
    for (const Range& range : ranges) sorted[places[digit_of(range)]++] = range;
    ranges.swap(sorted);
  }
}

class OverlapSearch {
 public:
  OverlapSearch(std::span<const at::Tensor* const> tensors, size_t written)
      : tensors_(tensors), written_(written) {}

  // Tensors that share an address share its remainder by any period. So a group is cut where its
  // addresses leave gaps, or their remainders by a stride do, as those of column slices do. Only
  // what no such cut separates is compared in pairs.
  [[nodiscard]] std::optional<Overlap> run() const {
    Ranges all = ranges();
    if (are_apart(all)) return std::nullopt;
    std::vector<Ranges> pending;
    pending.push_back(std::move(all));
    while (!pending.empty()) {
      Ranges group = std::move(pending.back());
      pending.pop_back();
      if (!std::ranges::any_of(group, [&](const Range& range) { return is_written(range); })) {
        continue;
      }
      std::vector<Ranges> parts = cut(group);
      if (!parts.empty()) {
        std::ranges::move(parts, std::back_inserter(pending));
      } else if (const std::optional<Overlap> overlap = compare_pairs(group)) {
        return overlap;
      }
    }
    return std::nullopt;
  }

 private:
  // Comparing so few in pairs costs less than cutting them.
  static constexpr size_t kSmallGroup = 4;

  [[nodiscard]] bool is_written(const Range& range) const { return range.index < written_; }
  [[nodiscard]] const at::Tensor& tensor_of(const Range& range) const {
    return *tensors_[range.index];
  }

  [[nodiscard]] Ranges ranges() const {
    Ranges all;
    all.reserve(tensors_.size());
    for (size_t index = 0; index < tensors_.size(); ++index) {
      const at::Tensor* tensor = tensors_[index];
      if (tensor == nullptr || tensor->numel() == 0) continue;
      const int64_t begin = address_of(*tensor);
      const int64_t extent =
          tensor->is_contiguous() ? tensor->numel() * tensor->element_size() : extent_of(*tensor);
      all.push_back({begin, begin + extent, index});
    }
    return all;
  }

  // The usual case: no written range meets another range.
  bool are_apart(Ranges& all) const {
    sort_by_begin(all);
    int64_t reach = 0;
    int64_t written_reach = 0;
    for (const Range& range : all) {
      if (range.begin < written_reach || (range.begin < reach && is_written(range))) return false;
      reach = std::max(reach, range.end);
      written_reach = is_written(range) ? range.end : written_reach;
    }
    return true;
  }

  // Empty if the group does not come apart.
  std::vector<Ranges> cut(Ranges& group) const {
    if (group.size() <= kSmallGroup) return {};
    std::vector<Ranges> parts = cut_at_gaps(group, 0);
    const at::Tensor& widest = tensor_of(
        std::ranges::max(group, {}, [](const Range& range) { return range.end - range.begin; }));
    for (int64_t dim = 0; parts.size() == 1 && dim < widest.dim(); ++dim) {
      const int64_t period = widest.stride(dim) * widest.element_size();
      if (period > 0) parts = cut_at_gaps(group, period);
    }
    if (parts.size() == 1) parts.clear();
    return parts;
  }

  // A period of 0 takes the addresses as they are.
  std::vector<Ranges> cut_at_gaps(Ranges& group, int64_t period) const {
    int64_t wrapped = 0;  // how far ranges run past the period's end, into its start
    for (Range& range : group) {
      const at::Tensor& tensor = tensor_of(range);
      range.begin = period > 0 ? address_of(tensor) % period : address_of(tensor);
      range.end = range.begin + extent_of(tensor, period);
      if (period > 0) wrapped = std::max(wrapped, range.end - period);
    }
    sort_by_begin(group);
    std::vector<Ranges> parts;
    int64_t reach = wrapped;
    for (const Range& range : group) {
      if (parts.empty() || range.begin >= reach) parts.emplace_back();
      parts.back().push_back(range);
      reach = std::max(reach, range.end);
    }
    if (parts.size() > 1 && group.front().begin < wrapped) {
      std::ranges::copy(parts.back(), std::back_inserter(parts.front()));
      parts.pop_back();
    }
    return parts;
  }

  std::optional<Overlap> compare_pairs(Ranges& group) const {
    std::ranges::sort(group, {}, &Range::index);
    for (auto first = group.begin(); first != group.end() && is_written(*first); ++first) {
      for (auto second = first + 1; second != group.end(); ++second) {
        if (may_overlap(tensor_of(*first), tensor_of(*second))) {
          return Overlap{first->index, second->index};
        }
      }
    }
    return std::nullopt;
  }

  std::span<const at::Tensor* const> tensors_;
  size_t written_;
};

}  // namespace

bool may_overlap_itself(const at::Tensor& tensor) {
  if (tensor.is_contiguous()) return false;
  c10::SmallVector<std::pair<int64_t, int64_t>> dims;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.size(dim) > 1) dims.emplace_back(tensor.stride(dim), tensor.size(dim));
  }
  std::ranges::sort(dims);
  int64_t extent = 1;
  for (const auto& [stride, size] : dims) {
    if (stride < extent) return true;
    extent += (size - 1) * stride;
  }
  return false;
}

bool may_overlap(const at::Tensor& a, const at::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return false;
  const bool apart = address_of(a) + extent_of(a) <= address_of(b) ||
                     address_of(b) + extent_of(b) <= address_of(a);
  constexpr int kMaxFolds = 3;
  return !apart && !are_disjoint(Footprint(a), Footprint(b), kMaxFolds);
}

std::optional<Overlap> find_overlap(std::span<const at::Tensor* const> tensors, size_t written) {
  return OverlapSearch(tensors, written).run();
}

}  // namespace gpuops
