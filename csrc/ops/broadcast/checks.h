// Checks a call's arguments and says what it asks for. There is a function for each operator.
#pragma once

#include "ops/broadcast/call.h"

namespace gpuops::broadcast {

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
