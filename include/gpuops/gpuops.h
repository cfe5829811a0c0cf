// The operators of torch.ops.gpuops as C++ functions, with their schemas' arguments and defaults.
// Each calls PyTorch's dispatcher, so autograd, autocast and tracing work as they do in Python.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/headeronly/version.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

// The CMake package defines these. They catch another torch that is earlier on the include path.
#if defined(GPUOPS_TORCH_MAJOR) && \
    (GPUOPS_TORCH_MAJOR != TORCH_VERSION_MAJOR || GPUOPS_TORCH_MINOR != TORCH_VERSION_MINOR)
#error gpuops was built against another torch release than these headers come from. \
Use only the torch that find_package(gpuops) reports, or rebuild gpuops with -DTORCH_ROOT=<yours>.
#endif

#pragma GCC visibility push(default)

// The switch that sends ATen's own calls to gpuops, in all threads: docs/enable.md.
namespace gpuops {

void enable();
void disable();
bool is_enabled();

// Turns the switch on for a scope, and then restores what was.
class EnableGuard {
 public:
  EnableGuard();
  ~EnableGuard();
  EnableGuard(const EnableGuard&) = delete;
  EnableGuard(EnableGuard&&) = delete;
  EnableGuard& operator=(const EnableGuard&) = delete;
  EnableGuard& operator=(EnableGuard&&) = delete;

 private:
  bool was_held_;
};

struct CallCount {
  std::string_view call;
  std::string_view reason;  // why these calls were declined, or empty if they were taken
  int64_t count;
  bool is_repeatable;
};

// The calls that the switch has seen since the program began.
std::vector<CallCount> report();

}  // namespace gpuops

// Not gpuops itself, where `embedding`, `reduce` and `broadcast` are the families' own namespaces.
namespace gpuops::ops {

// Embedding: docs/embedding.md. A c10::SymInt converts from any integer.

at::Tensor embedding(const at::Tensor& weight, const at::Tensor& indices,
                     std::optional<c10::SymInt> padding_idx = std::nullopt,
                     bool scale_grad_by_freq = false, bool sparse = false,
                     std::optional<c10::SymInt> row_offset = std::nullopt);

at::Tensor embedding_backward(const at::Tensor& grad, const at::Tensor& indices,
                              c10::SymInt num_rows,
                              std::optional<c10::SymInt> padding_idx = std::nullopt,
                              bool scale_grad_by_freq = false,
                              std::optional<at::ScalarType> dtype = std::nullopt,
                              std::optional<c10::SymInt> row_offset = std::nullopt);

void embedding_accumulate_(const at::Tensor& table, const at::Tensor& grad,
                           const at::Tensor& indices,
                           std::optional<c10::SymInt> padding_idx = std::nullopt,
                           bool scale_grad_by_freq = false, double alpha = 1.0,
                           const std::optional<at::Tensor>& scale = std::nullopt,
                           std::optional<c10::SymInt> row_offset = std::nullopt);

void embedding_accumulate_sorted_(const at::Tensor& table, const at::Tensor& grad,
                                  const at::Tensor& sorted_indices,
                                  const std::optional<at::Tensor>& positions = std::nullopt,
                                  double alpha = 1.0,
                                  const std::optional<at::Tensor>& scale = std::nullopt);

at::Tensor embedding_bag(const at::Tensor& weight, const at::Tensor& indices,
                         const std::optional<at::Tensor>& offsets = std::nullopt,
                         std::string_view mode = "mean",
                         const std::optional<at::Tensor>& per_sample_weights = std::nullopt,
                         bool include_last_offset = false,
                         std::optional<c10::SymInt> padding_idx = std::nullopt,
                         bool scale_grad_by_freq = false, bool sparse = false);

// Returns the values and their max_positions.
std::tuple<at::Tensor, at::Tensor> embedding_bag_max(
    const at::Tensor& weight, const at::Tensor& indices,
    const std::optional<at::Tensor>& offsets = std::nullopt, bool include_last_offset = false,
    std::optional<c10::SymInt> padding_idx = std::nullopt);

at::Tensor embedding_bag_backward(
    const at::Tensor& grad, const at::Tensor& indices, const std::optional<at::Tensor>& offsets,
    c10::SymInt num_rows, std::string_view mode = "mean",
    const std::optional<at::Tensor>& per_sample_weights = std::nullopt,
    bool include_last_offset = false, std::optional<c10::SymInt> padding_idx = std::nullopt,
    bool scale_grad_by_freq = false, std::optional<at::ScalarType> dtype = std::nullopt,
    const std::optional<at::Tensor>& max_positions = std::nullopt);

void embedding_bag_accumulate_(const at::Tensor& table, const at::Tensor& grad,
                               const at::Tensor& indices,
                               const std::optional<at::Tensor>& offsets = std::nullopt,
                               std::string_view pooling = "mean",
                               const std::optional<at::Tensor>& per_sample_weights = std::nullopt,
                               bool include_last_offset = false,
                               std::optional<c10::SymInt> padding_idx = std::nullopt,
                               bool scale_grad_by_freq = false, double alpha = 1.0,
                               const std::optional<at::Tensor>& scale = std::nullopt,
                               const std::optional<at::Tensor>& max_positions = std::nullopt);

// Scatters and message passing: docs/scatter.md.

at::Tensor scatter(const at::Tensor& src, const at::Tensor& index, c10::SymInt size,
                   std::string_view reduce = "sum", int64_t dim = 0);

at::Tensor segment_reduce(const at::Tensor& src, const at::Tensor& offsets,
                          std::string_view reduce = "sum", int64_t dim = 0);

at::Tensor scatter_softmax(const at::Tensor& src, const at::Tensor& index, c10::SymInt size,
                           int64_t dim = 0);

at::Tensor propagate(const at::Tensor& x, const at::Tensor& source, const at::Tensor& target,
                     c10::SymInt size, std::string_view reduce = "sum",
                     const std::optional<at::Tensor>& weight = std::nullopt);

// Reductions: docs/reductions.md.

at::Tensor sum(const at::Tensor& self, at::OptionalIntArrayRef dim = std::nullopt,
               bool keepdim = false, std::optional<at::ScalarType> dtype = std::nullopt);

at::Tensor mean(const at::Tensor& self, at::OptionalIntArrayRef dim = std::nullopt,
                bool keepdim = false, std::optional<at::ScalarType> dtype = std::nullopt);

at::Tensor prod(const at::Tensor& self, at::OptionalIntArrayRef dim = std::nullopt,
                bool keepdim = false, std::optional<at::ScalarType> dtype = std::nullopt);

at::Tensor amax(const at::Tensor& self, at::OptionalIntArrayRef dim = std::nullopt,
                bool keepdim = false);

at::Tensor amin(const at::Tensor& self, at::OptionalIntArrayRef dim = std::nullopt,
                bool keepdim = false);

at::Tensor logsumexp(const at::Tensor& self, at::OptionalIntArrayRef dim = std::nullopt,
                     bool keepdim = false);

at::Tensor max(const at::Tensor& self);

at::Tensor min(const at::Tensor& self);

// These two return the values and their indices.
std::tuple<at::Tensor, at::Tensor> max(const at::Tensor& self, int64_t dim, bool keepdim = false);

std::tuple<at::Tensor, at::Tensor> min(const at::Tensor& self, int64_t dim, bool keepdim = false);

at::Tensor argmax(const at::Tensor& self, std::optional<int64_t> dim = std::nullopt,
                  bool keepdim = false);

at::Tensor argmin(const at::Tensor& self, std::optional<int64_t> dim = std::nullopt,
                  bool keepdim = false);

at::Tensor reduce(const at::Tensor& self, std::string_view op,
                  at::OptionalIntArrayRef dim = std::nullopt, bool keepdim = false,
                  std::string_view map = "identity",
                  std::optional<at::ScalarType> dtype = std::nullopt,
                  std::optional<int64_t> splits = std::nullopt);

void reduce_accumulate_(const at::Tensor& out, const at::Tensor& self, std::string_view op = "sum",
                        std::string_view map = "identity");

// Broadcasts: docs/broadcast.md.

at::Tensor broadcast(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op);

void broadcast_accumulate_(const at::Tensor& out, const at::Tensor& lhs, const at::Tensor& rhs,
                           std::string_view op);

at::Tensor broadcast_reduce(const at::Tensor& lhs, const at::Tensor& rhs, std::string_view op,
                            std::string_view reduce, at::IntArrayRef dim, bool keepdim = false,
                            const std::optional<at::Tensor>& weight = std::nullopt);

void broadcast_reduce_accumulate_(const at::Tensor& out, const at::Tensor& lhs,
                                  const at::Tensor& rhs, std::string_view op,
                                  std::string_view reduce,
                                  const std::optional<at::Tensor>& weight = std::nullopt);

// Selections: docs/select.md.

// Returns the values and their indices.
std::tuple<at::Tensor, at::Tensor> topk(const at::Tensor& self, c10::SymInt k, int64_t dim = -1,
                                        bool largest = true,
                                        std::optional<at::ScalarType> index_dtype = std::nullopt);

// Returns the distances and the indices in `y`.
std::tuple<at::Tensor, at::Tensor> nearest(const at::Tensor& x, const at::Tensor& y,
                                           c10::SymInt k = 1, std::string_view metric = "l2");

// Sorts: docs/sort.md.

// Returns the sorted values and their indices.
std::tuple<at::Tensor, at::Tensor> sort(const at::Tensor& self, at::IntArrayRef dim = -1,
                                        bool descending = false,
                                        std::optional<at::ScalarType> index_dtype = std::nullopt);

void sort_(const at::Tensor& self, at::IntArrayRef dim = -1, bool descending = false);

// Returns the sorted keys and their values.
std::tuple<at::Tensor, at::Tensor> sort_by_key(const at::Tensor& keys, const at::Tensor& values,
                                               at::IntArrayRef dim = -1, bool descending = false);

void sort_by_key_(const at::Tensor& keys, const at::Tensor& values, at::IntArrayRef dim = -1,
                  bool descending = false);

// Aggregates: docs/aggregates.md.

at::Tensor multi_dot(at::TensorList xs, at::TensorList ys,
                     std::optional<at::ScalarType> dtype = std::nullopt);

void multi_axpy_(at::TensorList ys, at::TensorList xs, const at::Tensor& alpha);

std::vector<at::Tensor> multi_mm(at::TensorList lhs, at::TensorList rhs);

// Word2vec: docs/word2vec.md.

// Returns the summed loss.
at::Tensor word2vec_step_(const at::Tensor& w_in, const at::Tensor& w_out, const at::Tensor& inputs,
                          const at::Tensor& input_offsets, const at::Tensor& targets,
                          const at::Tensor& labels, const at::Tensor& target_offsets,
                          const at::Tensor& lr, bool update_out = true);

}  // namespace gpuops::ops

#pragma GCC visibility pop
