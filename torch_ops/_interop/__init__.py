"""What joins the operators to other software. All use of its private parts is in here."""

from torch_ops._interop import aoti, dtensor, dynamo, functionalize, inductor, jit_trace, vmap


def register() -> None:
    for module in (aoti, dtensor, dynamo, functionalize, inductor, jit_trace, vmap):
        module.register()
