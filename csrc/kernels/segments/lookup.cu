// A block owns a stretch of the output's words, whichever rows they belong to. So its stores are
// aligned at any width, and it reads and checks each of its ids once and not for every word.

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/vector.cuh"
#include "kernels/segments/launch.h"
#include "kernels/segments/read_ids.cuh"
#include "kernels/segments/tuning.h"

namespace gpuops::segments {
namespace {

// Only the size of a word matters to a copy, and not the dtype.
struct TableBytes {
  const char* data;
  int64_t row_pitch;
  int64_t word_pitch;
};

// Lists where `count` rows begin, from the id at `first` on. The first row begins at
// `first_column`, and a skipped id gets null.
template <int kIds>
__device__ void list_rows(const TableBytes& table, const Ids& ids, uint32_t first, uint32_t count,
                          int64_t first_column, const char** starts) {
  uint32_t rows[kIds];
  read_rows(ids, first + threadIdx.x, kBlockThreads, first + count, rows);
#pragma unroll
  for (int i = 0; i < kIds; ++i) {
    const uint32_t place = threadIdx.x + i * kBlockThreads;
    if (place >= count) break;
    const char* columns = table.data + (place == 0 ? first_column * table.word_pitch : 0);
    starts[place] = rows[i] == ids.num_rows ? nullptr : columns + rows[i] * table.row_pitch;
  }
}

// A streaming store leaves the L2 to the table's hot rows.
template <typename Unit, int kWords>
__device__ void store_stretch(const Unit (&loaded)[kWords], uint32_t words, Unit* stretch) {
  stretch += threadIdx.x;
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    if (threadIdx.x + i * kBlockThreads < words) __stcs(stretch + i * kBlockThreads, loaded[i]);
  }
}

// A thread loads all of its words before it stores any.
template <typename Unit, int kWords>
__global__ void __launch_bounds__(kBlockThreads)
    lookup_kernel(const LookupPlan plan, const TableBytes table, const __grid_constant__ Ids ids,
                  Unit* out) {
  constexpr int64_t kStretch = kBlockThreads * kWords;
  extern __shared__ const char* starts[];
  const uint64_t first_word = blockIdx.x * kStretch;
  const uint32_t words = min(plan.words - int64_t(first_word), kStretch);
  const uint32_t first_id = first_word / plan.row_words;
  const int64_t first_column = first_word - first_id * plan.row_words;
  // The words are numbered from `lead`, so that a row begins at each multiple of the period.
  const uint32_t period = plan.by_period.divisor;
  const uint32_t lead = period - min(plan.row_words - first_column, int64_t{period});
  const uint32_t rows = plan.by_period.quotient(lead + words - 1) + 1;
  wait_for_previous_kernel();

  if (rows > kBlockThreads) {
    list_rows<kWords>(table, ids, first_id, rows, first_column - lead, starts);
  } else if (threadIdx.x < rows) {
    list_rows<1>(table, ids, first_id, rows, first_column - lead, starts);
  }
  __syncthreads();

  Unit loaded[kWords] = {};
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    const uint32_t number = lead + min(threadIdx.x + i * kBlockThreads, words - 1);
    const uint32_t row = plan.by_period.quotient(number);
    const uint32_t column = number - row * period;
    if (const char* start = starts[row])
      loaded[i] = __ldg(reinterpret_cast<const Unit*>(start + column * table.word_pitch));
  }
  store_stretch(loaded, words, out + first_word);
}

// Where a row is one word, a thread needs only the ids that it read itself. A list of rows in
// shared memory would only shrink the L1.
template <typename Unit, int kWords>
__global__ void __launch_bounds__(kBlockThreads)
    lookup_words_kernel(const TableBytes table, const __grid_constant__ Ids ids, Unit* out) {
  const uint32_t first = blockIdx.x * kBlockThreads * kWords;
  wait_for_previous_kernel();
  uint32_t rows[kWords];
  read_rows(ids, first + threadIdx.x, kBlockThreads, ids.count, rows);
  Unit loaded[kWords] = {};
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    if (rows[i] != ids.num_rows)
      loaded[i] = __ldg(reinterpret_cast<const Unit*>(table.data + rows[i] * table.row_pitch));
  }
  store_stretch(loaded, ids.count - first, out + first);
}

}  // namespace

void launch_lookup(const LookupPlan& plan, const TableView& table, const Ids& ids, void* out,
                   cudaStream_t stream) {
  const int element_bytes = size_of(table.dtype);
  const int word_bytes = plan.vector * element_bytes;
  const TableBytes bytes{static_cast<const char*>(table.data), table.row_stride * element_bytes,
                         table.column_stride * word_bytes};

  dispatch_power_of_two<2, kMaxVectorBytes>(word_bytes, [&]<int kWordBytes>() {
    using Unit = Word<kWordBytes>;
    const auto run = [&]<int kWords>() {
      auto* words = static_cast<Unit*>(out);
      if (plan.row_words == 1) {
        launch(lookup_words_kernel<Unit, kWords>, {plan.blocks, kBlockThreads, 0, Start::kEarly},
               stream, bytes, ids, words);
      } else {
        launch(lookup_kernel<Unit, kWords>,
               {plan.blocks, kBlockThreads, plan.max_rows * sizeof(const char*), Start::kEarly},
               stream, plan, bytes, ids, words);
      }
    };
    if (plan.words_per_thread == 1) return run.template operator()<1>();
    run.template operator()<lookup_words_per_thread(kWordBytes)>();
  });
}

}  // namespace gpuops::segments
