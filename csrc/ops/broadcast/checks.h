// Reads what a call asks for, and checks it.
#pragma once

#include "ops/broadcast/operators.h"

namespace gpuops::broadcast {

// For autograd and autocast. They raise only if they cannot read the arguments.
Call parse_broadcast(const Inputs& inputs, std::string_view op);
Call parse_reduce(const Inputs& inputs, std::string_view op, std::string_view reducer,
                  at::IntArrayRef dim);
Call parse_backward(const at::Tensor& grad, const Inputs& inputs, std::string_view op,
                    std::string_view reducer, at::IntArrayRef dim);

Call check_broadcast(const Inputs& inputs, std::string_view op);

Call check_accumulate(const at::Tensor& out, const Inputs& inputs, std::string_view op);

Call check_reduce(const Inputs& inputs, std::string_view op, std::string_view reducer,
                  at::IntArrayRef dim);

Call check_reduce_accumulate(const at::Tensor& out, const Inputs& inputs, std::string_view op,
                             std::string_view reducer);

Call check_backward(const at::Tensor& grad, const Inputs& inputs, const OptionalTensor& result,
                    std::string_view op, std::string_view reducer, at::IntArrayRef dim,
                    InputMask output_mask);

}  // namespace gpuops::broadcast
