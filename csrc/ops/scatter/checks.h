// Everything about a call that can be checked without reading the tensors' values.
#pragma once

#include "ops/scatter/call.h"

namespace gpuops::scatter {

// Returns `dim`, counted from the front.
int64_t check_rows(const Caller& caller, const at::Tensor& rows, int64_t dim, Reduce reduce);

void check_edges(const Caller& caller, const EdgeTensors& edges, Argument device_of);
void check_offsets(const at::Tensor& src, const at::Tensor& offsets);
void check_weight(const char* op, Argument weight, const at::Tensor& x, const c10::SymInt& edges);
void check_contest(const char* op, const ContestTensors& contest, const at::Tensor& x,
                   const EdgeTensors& edges);
void check_scatter_into(const at::Tensor& table, const at::Tensor& src, const at::Tensor& index);
void check_dots(const at::Tensor& x, const at::Tensor& y, bool per_head);

}  // namespace gpuops::scatter
