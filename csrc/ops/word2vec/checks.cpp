#include "ops/word2vec/checks.h"

#include <array>

#include "kernels/common/rows.h"
#include "kernels/word2vec/tuning.h"
#include "ops/common/checks.h"
#include "ops/word2vec/operators.h"

namespace gpuops::word2vec {
namespace {

void check_table(Argument table) {
  check_rank(Step::name, table, 2);
  GPUOPS_CHECK(Step::name, table.tensor.scalar_type() == at::kFloat, table.name,
               " must be float32, but is ", dtype_name(table.tensor.scalar_type()));
  check_limit(Step::name, table.name, table.tensor.sym_size(0), kMaxIdsOrRows, "rows");
  check_limit(Step::name, table.name, table.tensor.sym_size(1), kMaxWidth, "columns");
}

void check_same_size(Argument argument, Argument reference, int64_t dim, const char* size_name) {
  const c10::SymInt wanted = reference.tensor.sym_size(dim);
  GPUOPS_CHECK(Step::name, is_equal(argument.tensor.sym_size(dim), wanted), argument.name,
               " must have the ", size_name, " of ", reference.name, ", ", wanted,
               ", but has shape ", argument.tensor.sym_sizes());
}

}  // namespace

void check_step(const Call& call) {
  const char* op = Step::name;
  const Argument w_in{"w_in", call.w_in};
  const Argument w_out{"w_out", call.w_out};
  const Argument inputs{"inputs", call.inputs};
  const Argument input_offsets{"input_offsets", call.input_offsets};
  const Argument targets{"targets", call.targets};
  const Argument labels{"labels", call.labels};
  const Argument target_offsets{"target_offsets", call.target_offsets};
  const Argument lr{"lr", call.lr};

  check_table(w_in);
  check_table(w_out);
  check_same_size(w_out, w_in, 1, "width");
  check_same_device(op, w_out, w_in);
  for (const Argument& indices : {inputs, input_offsets, targets, target_offsets}) {
    check_index_dtype(op, indices);
    check_rank(op, indices, 1);
    check_limit(Step::name, indices.name, indices.tensor.sym_size(0), kMaxIdsOrRows, "entries");
  }
  GPUOPS_CHECK(op, holds(call.input_offsets.sym_size(0).sym_ge(1)),
               "input_offsets must have one entry more than there are examples, but is empty");
  check_same_size(target_offsets, input_offsets, 0, "length");
  check_rank(op, labels, 1);
  check_same_size(labels, targets, 0, "length");
  GPUOPS_CHECK(op, !call.labels.is_complex(), "labels must be real or bool, but is ",
               dtype_name(call.labels.scalar_type()));
  check_rank(op, lr, 0);
  check_floating(op, "lr", call.lr.scalar_type());
  const std::array read_only{inputs, input_offsets, targets, labels, target_offsets, lr};
  for (const Argument& argument : read_only) check_same_device(op, argument, w_in);

  const auto check_written = [&](Argument table) {
    check_no_self_overlap(op, table);
    for (const Argument& argument : read_only) check_no_overlap(op, table, argument);
  };
  check_written(w_in);
  if (call.update_out) check_written(w_out);
  check_no_overlap(op, w_in, w_out);
}

}  // namespace gpuops::word2vec
