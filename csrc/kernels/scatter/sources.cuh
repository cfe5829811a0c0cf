// The sources for pieces.cuh. A minimum is found as the maximum of reversed values.
#pragma once

#include "kernels/scatter/columns.cuh"
#include "kernels/scatter/tuning.h"
#include "kernels/segments/piece_list.cuh"

namespace gpuops::scatter {

using segments::Slot;

inline segments::PieceList list_of(const Propagation& job) {
  const Edges& edges = job.edges;
  Groups groups = edges.by_target;
  groups.count = edges.count;
  return {groups, edges.neighbours, edges.sources.values, edges.sources.num_rows, job.width};
}

// The source's row of x times the edge's weight.
template <typename T, int kColumns, int kInFlight = rows_in_flight(sizeof(T) * kColumns, sizeof(T))>
class Messages {
 public:
  static constexpr int kVector = kColumns;
  static constexpr int kBatch = kInFlight;
  using Acc = Accumulator<T>;
  struct Batch {
    Packed<T, kVector> rows[kBatch];
    Acc weights[kBatch];
  };

  __device__ Messages(const Propagation& job, int64_t column)
      : x_(job.x, column),
        weights_(job.weights, column),
        sign_(job.reduce == Reduce::kMin ? -1 : 1) {}

  // Only the loads are conditional, which spares each of them a branch.
  __device__ void load(const Slot* slots, int count, Batch& batch) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const T* row = x_.in_row(slots[i].source);
      if (i < count) batch.rows[i].load(row);
      batch.weights[i] = 1;
    }
    if (!weights_.are_given()) return;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const Acc* weight = weights_.of_edge(slots[i].position);
      if (i < count) batch.weights[i] = *weight;
    }
  }

  template <typename Reducer, typename States>
  __device__ void take(const Batch& batch, int i, States& states) const {
    Acc values[kVector];
    widen(batch.rows[i], values);
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      if constexpr (std::is_same_v<Reducer, Sum<Acc>>) {
        states[k] = fma(batch.weights[i], values[k], states[k]);
      } else {
        const Acc message = multiply(values[k], sign_ * batch.weights[i]);
        states[k] = Reducer::combine(states[k], Reducer::lift(message, 0));
      }
    }
  }

 private:
  Columns<T> x_;
  HeadWeights<Acc> weights_;
  Acc sign_;
};

// The same, only in the columns where the edge won its contest among rivals of type T.
template <typename T, int kColumns>
class WinnersMessages {
 public:
  static constexpr int kVector = kColumns;
  static constexpr int kBatch = kVector > 1 || sizeof(T) > 4 ? 2 : 4;
  using Acc = Accumulator<T>;
  struct Batch {
    typename Messages<Acc, kVector, kBatch>::Batch messages;
    typename Referee<T, kVector>::Loaded contests[kBatch];
  };

  __device__ WinnersMessages(const Propagation& job, int64_t column)
      : messages_(job, column), referee_(job.contest, column) {}

  __device__ void load(const Slot* slots, int count, Batch& batch) const {
    messages_.load(slots, count, batch.messages);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const Slot slot = slots[i];
      if (i >= count || slot.piece == segments::Piece::kSkipped) continue;
      referee_.load(slot.source, slot.row, slot.position, batch.contests[i]);
    }
  }

  template <typename Reducer, typename States>
  __device__ void take(const Batch& batch, int i, States& states) const {
    States with_message = states;
    messages_.template take<Reducer>(batch.messages, i, with_message);
#pragma unroll
    for (int k = 0; k < kVector; ++k) {
      if (batch.contests[i].won(k)) states[k] = with_message[k];
    }
  }

 private:
  Messages<Acc, kVector, kBatch> messages_;
  Referee<T, kVector> referee_;
};

// Rows of any integer type, which is a run-time choice: these calls are rare.
class Integers {
 public:
  static constexpr int kVector = 1;
  static constexpr int kBatch = 4;
  using Batch = Vector<int64_t, kBatch>;

  __device__ Integers(const Propagation& job, int64_t column)
      : job_(job), column_offset_(job.x.columns.offset_of(column)) {}

  __device__ void load(const Slot* slots, int count, Batch& batch) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int64_t at = column_offset_ + slots[i].source * job_.x.row_stride;
      if (i < count) batch[i] = read_integer(job_.x.data, job_.x.dtype, at);
    }
  }

  template <typename Reducer>
  __device__ void take(const Batch& batch, int i, Vector<int64_t, 1>& state) const {
    state[0] =
        Reducer::combine(state[0], job_.reduce == Reduce::kMin ? reversed(batch[i]) : batch[i]);
  }

 private:
  const Propagation& job_;
  int64_t column_offset_;
};

}  // namespace gpuops::scatter
