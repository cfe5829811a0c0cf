// Everything about a call that can be checked without reading the tensors' values.
#pragma once

#include "ops/embedding/types.h"

namespace gpuops::embedding {

inline constexpr const char* kEmbedding = "embedding";
inline constexpr const char* kBackward = "embedding_backward";
inline constexpr const char* kAccumulate = "embedding_accumulate_";
inline constexpr const char* kAccumulateSorted = "embedding_accumulate_sorted_";
inline constexpr const char* kSparseBackward = "_embedding_sparse_backward";
inline constexpr const char* kBag = "embedding_bag";
inline constexpr const char* kBagMax = "embedding_bag_max";
inline constexpr const char* kBagBackward = "embedding_bag_backward";
inline constexpr const char* kBagAccumulate = "embedding_bag_accumulate_";
inline constexpr const char* kBagDots = "_embedding_bag_dots";
inline constexpr const char* kBagSparseBackward = "_embedding_bag_sparse_backward";

void check_embedding(const at::Tensor& weight, const at::Tensor& indices,
                     const OptionalId& padding_idx, const OptionalId& row_offset);

void check_backward(const at::Tensor& grad, const at::Tensor& indices, const c10::SymInt& num_rows,
                    const OptionalId& padding_idx, std::optional<at::ScalarType> dtype,
                    const OptionalId& row_offset);

void check_accumulate(const at::Tensor& table, const at::Tensor& grad, const at::Tensor& indices,
                      const OptionalId& padding_idx, const OptionalTensor& scale,
                      const OptionalId& row_offset);

void check_accumulate_sorted(const at::Tensor& table, const at::Tensor& grad,
                             const at::Tensor& sorted_indices, const OptionalTensor& positions,
                             const OptionalTensor& scale);

// For embedding_bag and embedding_bag_max.
void check_bag(const char* op, const at::Tensor& weight, const BagCall& bags, bool sparse);

void check_bag_backward(const at::Tensor& grad, const BagCall& bags, const c10::SymInt& num_rows,
                        std::optional<at::ScalarType> dtype);

void check_bag_accumulate(const at::Tensor& table, const at::Tensor& grad, const BagCall& bags,
                          const OptionalTensor& scale);

void check_bag_dots(const at::Tensor& grad, const at::Tensor& weight, const BagCall& bags);

}  // namespace gpuops::embedding
