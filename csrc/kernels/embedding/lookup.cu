#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/teams.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/embedding/launch.h"
#include "kernels/embedding/tuning.h"
#include "kernels/segments/read_ids.cuh"

namespace gpuops::embedding {
namespace {

// Only the size of a word matters to a copy, and not the dtype.
struct TableBytes {
  const char* data;
  int64_t row_bytes;
  int64_t row_pitch;
  int64_t column_stride;  // in elements; other than 1 only when a word is one element
};

// A thread copies the same word of a few rows, loading all of them before it stores any. Its
// columns are bytes.
template <int kWordBytes, int kRows>
__global__ void __launch_bounds__(kBlockThreads)
    lookup_kernel(const Teams teams, const TableBytes table,
                  const __grid_constant__ segments::Ids ids, char* out) {
  const TeamThread thread(teams);
  wait_for_previous_kernel();
  if (thread.column >= table.row_bytes) return;
  const uint32_t first = thread.row_tile * teams.teams * kRows + thread.team;

  uint32_t rows[kRows];
  segments::read_rows(ids, first, teams.teams, ids.count, rows);

  using Unit = Word<kWordBytes>;
  const char* source = table.data + thread.column * table.column_stride;
  Unit words[kRows] = {};
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    if (rows[i] == ids.num_rows) continue;
    words[i] = __ldg(reinterpret_cast<const Unit*>(source + rows[i] * table.row_pitch));
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const uint32_t position = first + i * teams.teams;
    if (position >= ids.count) break;
    // A streaming store leaves the L2 to the table's hot rows.
    __stcs(reinterpret_cast<Unit*>(out + position * table.row_bytes + thread.column), words[i]);
  }
}

}  // namespace

void launch_lookup(const LookupPlan& plan, const TableView& table, const segments::Ids& ids,
                   void* out, cudaStream_t stream) {
  const int element_bytes = size_of(table.dtype);
  Teams teams = plan.teams;
  teams.vector *= element_bytes;
  const TableBytes bytes{static_cast<const char*>(table.data), table.width * element_bytes,
                         table.row_stride * element_bytes, table.column_stride};

  dispatch_power_of_two<2, kMaxVectorBytes>(teams.vector, [&]<int kWordBytes>() {
    const auto kernel = plan.rows_per_thread == 1
                            ? lookup_kernel<kWordBytes, 1>
                            : lookup_kernel<kWordBytes, lookup_rows_per_thread(kWordBytes)>;
    launch(kernel, {.blocks = plan.blocks, .threads = threads_of(teams), .start = Start::kEarly},
           stream, teams, bytes, ids, static_cast<char*>(out));
  });
}

}  // namespace gpuops::embedding
