"""The private parts of torch that the modules, optimizers and `Graph` rely on. Each has a test."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import Variable
from torch.utils import _pytree

Function = TypeVar("Function", bound=Callable[..., Any])
Subclass = TypeVar("Subclass", bound=Tensor)

map_only = _pytree.tree_map_only
multiply_each = torch._foreach_mul_
no_torch_function: Any = torch._C._disabled_torch_function_impl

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


def runs_once_while_tracing(function: Function) -> Function:
    """As `torch.compiler.assume_constant_result`, which takes seconds to import Dynamo."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


def is_exporting() -> bool:
    """Dynamo takes `torch.compiler.is_exporting()` to be true under torch.compile too."""
    return torch.compiler._is_exporting_flag


def at_end_of_backward(callback: Callable[[], None]) -> None:
    Variable._execution_engine.queue_callback(callback)


def never_compiled(function: Function) -> Function:
    """As `torch.compiler.disable`, but Dynamo is imported only by the first call."""
    disabled: Any = torch._disable_dynamo(function)  # type: ignore[attr-defined]
    return disabled  # type: ignore[no-any-return]


@runs_once_while_tracing
def may_break_graph() -> bool:
    """While compiling: false under `fullgraph=True` and in an export."""
    dynamo = sys.modules.get("torch._dynamo")
    if dynamo is None or dynamo.utils._get_error_on_graph_break():
        return False
    tracer = getattr(dynamo.symbolic_convert.tls, "current_tx", None)
    return tracer is not None and not (tracer.one_graph or tracer.export)


def without_storage(subclass: type[Subclass], like: Tensor) -> Subclass:
    made: Subclass = Tensor._make_wrapper_subclass(
        subclass, like.shape, dtype=like.dtype, device=like.device
    )
    return made


def set_data(tensor: Tensor, data: Tensor) -> None:
    """What assigning to `.data` does, for a subclass that overrides that."""
    vars(torch._C.TensorBase)["data"].__set__(tensor, data)


def version_of(tensor: Tensor) -> int:
    return tensor._version


def has_gradient_hooks(leaf: Tensor) -> bool:
    return bool(leaf._backward_hooks or leaf._post_accumulate_grad_hooks)


def backward_fills_every_grad() -> bool:
    """During a backward: false for `autograd.grad` and for `backward(inputs=...)`."""
    return bool(Variable._execution_engine.is_checkpoint_valid())


def is_batched(grad: Tensor) -> bool:
    """Whether a backward runs under `vmap` or `is_grads_batched`."""
    functorch = torch._C._functorch
    return bool(functorch.is_legacy_batchedtensor(grad) or functorch.is_batchedtensor(grad))


def running_ddp() -> Any:
    """The DistributedDataParallel whose forward is under way, if any."""
    return torch.nn.parallel.DistributedDataParallel._get_active_ddp_module()


def averaged_by(ddp: Any) -> list[Tensor]:
    """Its parameters, without those that it was told to ignore."""
    return list(ddp._module_parameters)


def has_weight_from_hook(module: torch.nn.Module) -> bool:
    """As after `prune` or `spectral_norm`, which compute the weight before each call."""
    return bool(module._forward_pre_hooks) and "weight" in vars(module)
