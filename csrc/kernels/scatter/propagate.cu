#include "kernels/scatter/launch.h"
#include "kernels/scatter/sources.cuh"
#include "kernels/scatter/writers.cuh"
#include "kernels/segments/pieces.cuh"

namespace gpuops::scatter {
namespace {

template <typename Acc, typename Body>
void dispatch_reducer(Reduce reduce, const Body& body) {
  if (reduce == Reduce::kMax || reduce == Reduce::kMin) {
    return body.template operator()<Max<Acc>>();
  }
  body.template operator()<Sum<Acc>>();
}

}  // namespace

void launch_zeros(void* data, int64_t bytes, cudaStream_t stream) {
  check_cuda(cudaMemsetAsync(data, 0, bytes, stream));
}

void launch_propagation(const segments::PiecesPlan& plan, const Propagation& job, void* workspace,
                        cudaStream_t stream) {
  const auto run = [&]<typename Source, typename Reducer, typename Writer>() {
    segments::launch_pieces<Source, Reducer, Writer, AnyWriter<Reducer>>(plan, list_of(job), job,
                                                                         workspace, stream);
  };
  if (!is_floating(job.x.dtype)) {
    dispatch_reducer<int64_t>(job.reduce, [&]<typename Reducer>() {
      run.template operator()<Integers, Reducer, AnyWriter<Reducer>>();
    });
  } else if (job.contest.rivals.data) {
    dispatch_floating(job.contest.rivals.dtype, [&]<typename T>() {
      using Acc = Accumulator<T>;
      dispatch_vector<Acc>(plan.teams.vector, [&]<int kVector>() {
        run.template
        operator()<WinnersMessages<T, kVector>, Sum<Acc>, SliceWriter<Sum<Acc>, Acc, kVector>>();
      });
    });
  } else if (job.reduce == Reduce::kProduct) {
    dispatch_floating(job.x.dtype, [&]<typename T>() {
      using Reducer = Product<Accumulator<T>>;
      run.template operator()<Messages<T, 1>, Reducer, SliceWriter<Reducer, T, 1>>();
    });
  } else {
    dispatch_floating(job.x.dtype, [&]<typename T>() {
      dispatch_reducer<Accumulator<T>>(job.reduce, [&]<typename Reducer>() {
        dispatch_vector<T>(plan.teams.vector, [&]<int kVector>() {
          run.template
          operator()<Messages<T, kVector>, Reducer, SliceWriter<Reducer, T, kVector>>();
        });
      });
    });
  }
}

}  // namespace gpuops::scatter
