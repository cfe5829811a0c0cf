"""What joins the operators to other software, and most of our use of its private parts."""

from torch_ops._interop import (
    aoti,
    dtensor,
    dynamo,
    functionalize,
    inductor,
    jit_trace,
    old_exports,
    vmap,
)


def register() -> None:
    for module in (aoti, dtensor, dynamo, functionalize, inductor, jit_trace, old_exports, vmap):
        module.register()
