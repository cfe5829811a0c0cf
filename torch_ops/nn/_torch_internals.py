"""The private parts of torch that the modules, `patch` and `Graph` rely on. Each has a test."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import Variable

# What `torch.export` and AOTAutograd put in the place of a plain tensor while they trace.
TRACING_TENSORS = (FakeTensor, FunctionalTensor)


def is_transformed(tensor: Tensor) -> bool:
    """Whether what is computed beside `tensor` would belong to a trace or to `torch.func`."""
    is_traced = isinstance(tensor, TRACING_TENSORS) or torch._C._is_tracing()
    return is_traced or torch._C._are_functorch_transforms_active()


def local_shard(dtensor: Any) -> Tensor:
    """Unlike `to_local()`, this adds nothing to autograd's graph or to a traced one."""
    shard: Tensor = dtensor._local_tensor
    return shard


def forget_compiled_graphs() -> None:
    """Unlike `torch.compiler.reset()`, this keeps the compiler's callbacks and CUDA graphs."""
    if (dynamo := sys.modules.get("torch._dynamo")) is not None:
        dynamo.reset_code_caches()


def runs_once_while_tracing(function: Callable[[Tensor], None]) -> Callable[[Tensor], None]:
    """As `torch.compiler.assume_constant_result`, which takes seconds to import Dynamo."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def is_exporting() -> bool:
    """Dynamo takes `torch.compiler.is_exporting()` to be true under torch.compile too."""
    return torch.compiler._is_exporting_flag


def at_end_of_backward(callback: Callable[[], None]) -> None:
    Variable._execution_engine.queue_callback(callback)
