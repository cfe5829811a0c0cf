#include "ops/scatter/backend.h"
#include "ops/scatter/cpu_kernels.h"
#include "ops/segments/cpu_group.h"

namespace gpuops::scatter {
namespace {

void check_end(const char* op, const char* name, const Ids& end) {
  if (end.values.data == nullptr) return;
  for (uint32_t edge = 0; edge < end.count; ++edge) {
    TORCH_CHECK_INDEX(end.in_table(end.values[edge]), "gpuops::", op, ": ", name, " has ",
                      end.values[edge], " at position ", edge, ", but must stay in [0, ",
                      end.num_rows, ")");
  }
}

void check_ends(const Caller& caller, const Edges& edges) {
  check_end(caller.op, "source", edges.sources);
  check_end(caller.op, caller.target, edges.targets);
}

struct CpuBackend {
  static void group(const Caller& caller, const at::Tensor& /*target*/, const Edges& edges) {
    check_ends(caller, edges);
    const Groups& groups = edges.by_target;
    std::ranges::copy(segments::sorted_entries(caller.op, {.ids = edges.targets}), groups.entries);
    for (uint32_t row = 0, at = 0; row <= groups.num_rows; ++row) {
      while (at < groups.count && groups.entries[at].row < row) ++at;
      groups.offsets[row] = at;
    }
    if (edges.neighbours == nullptr) return;
    for (uint32_t at = 0; at < groups.count; ++at) {
      edges.neighbours[at] = edges.sources.values[groups.entries[at].position];
    }
  }

  // Entries outside the segments are left unwritten, as no CPU kernel reads them.
  static void group_between(const at::Tensor& offsets, const Groups& groups) {
    const IndexView values = index_view({offsets, 1});
    for (uint32_t row = 0; row <= groups.num_rows; ++row) {
      check_offset(SegmentReduce::name, "offsets", row, values[row], values[row > 0 ? row - 1 : 0],
                   "src", groups.count);
      groups.offsets[row] = values[row];
      if (row == 0) continue;
      for (uint32_t at = groups.offsets[row - 1]; at < groups.offsets[row]; ++at) {
        groups.entries[at] = {at, row - 1};
      }
    }
  }

  static void check_given_groups(const Caller& caller, const Edges& edges) {
    check_ends(caller, edges);
    const Groups& groups = edges.by_target;
    const std::span offsets(groups.offsets, groups.num_rows + size_t{1});
    const auto fits = [&](segments::Entry entry) {
      return entry.position < edges.count && entry.row == edges.targets.values[entry.position];
    };
    GPUOPS_CHECK(caller.op,
                 std::ranges::is_sorted(offsets) && offsets.back() == edges.count &&
                     std::all_of(groups.entries, groups.entries + edges.count, fits),
                 "by_target was not made from these edges");
  }

  static void propagate(const Caller& caller, const at::Tensor& out, const Propagation& job) {
    if (job.edges.by_target.entries == nullptr) {
      check_ends(caller, job.edges);
    } else if (!job.keeps_empty_rows) {
      out.zero_();
    }
    propagate_on_cpu(job);
  }

  static void softmax(const at::Tensor& /*out*/, const Propagation& job) { softmax_on_cpu(job); }
  static void dots(const at::Tensor& /*out*/, const EdgeDots& job) { edge_dots_on_cpu(job); }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::scatter
