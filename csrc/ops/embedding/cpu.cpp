#include <ATen/ops/index_select.h>

#include "ops/embedding/backend.h"
#include "ops/embedding/cpu_entries.h"
#include "ops/embedding/cpu_sum_runs.h"

namespace gpuops::embedding {
namespace {

struct CpuBackend {
  static void look_up(const at::Tensor& weight, const Ids& ids, at::Tensor& out) {
    at::Tensor rows = checked_rows(kEmbedding, ids);
    at::Tensor flat = out.view({ids.count, weight.size(1)});
    if (!ids.is_shard) {
      at::index_select_out(flat, weight, 0, rows);
      return;
    }
    const at::Tensor elsewhere = rows.eq(int64_t{ids.num_rows});
    if (ids.num_rows > 0) at::index_select_out(flat, weight, 0, rows.masked_fill_(elsewhere, 0));
    flat.masked_fill_(elsewhere.unsqueeze(1), 0);
  }

  static void accumulate(const char* op, const at::Tensor& /*table*/, const AccumulateArgs& args) {
    sum_runs_on_cpu(sorted_entries(op, args), args);
  }
};

}  // namespace

TORCH_LIBRARY_IMPL(gpuops, CPU, m) { Operators<CpuBackend>::register_in(m); }

}  // namespace gpuops::embedding
