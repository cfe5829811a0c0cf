"""Makes `torch.compile` follow the switch. Torch has no public hook for most of these steps.

While it is on, `fuse.py` turns scatters of rows into `propagate`, and Inductor calls ATen, and so
the overrides, in place of writing any other atomic addition.
"""

import contextlib
import functools
import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from torch_ops._interop.after_import import after_import
from torch_ops.nn._torch_internals import forget_compiled_graphs

# A plain attribute, since Dynamo reads it before every call of a compiled function.
is_on = False

# In the names of what Inductor's backwards of resizing, pooling and padding come from. Eager mode
# has kernels of its own for those, which the switch leaves alone, and ours would be far slower.
_IMAGE_WORDS = ("_unsafe_", "upsample", "pool", "pad", "grid_sampler")


def follow(switch_is_on: bool) -> None:
    global is_on
    if switch_is_on:
        _install_hooks()
    # A compilation reads the flag several times, so another thread's must end first.
    frames = sys.modules.get("torch._dynamo.convert_frame")
    with getattr(frames, "compile_lock", None) or contextlib.nullcontext():
        is_on = switch_is_on


@functools.cache
def _install_hooks() -> None:
    after_import("torch._dynamo.output_graph", _guard_on_the_switch)
    after_import("torch._inductor.codecache", _key_caches_by_the_switch)
    after_import("torch._inductor.fx_passes.joint_graph", _fuse_before_partitioning)
    after_import("torch._inductor.lowering", _fall_back_for_atomics)
    forget_compiled_graphs()  # They have no guard.


def _guard_on_the_switch(module: ModuleType) -> None:
    compile_graph = module.OutputGraph.call_user_compiler

    def guard_and_compile(graph: Any, *args: Any, **kwargs: Any) -> Any:
        from torch._dynamo.guards import GuardBuilder, install_guard
        from torch._dynamo.source import AttrSource
        from torch._functorch import config

        switch = AttrSource(graph.root_tx.import_source(__name__), "is_on")
        install_guard(switch.make_guard(GuardBuilder.CONSTANT_MATCH))
        # By the time of the first backward, the switch may be off again.
        with config.patch({"force_non_lazy_backward_lowering": True} if is_on else {}):
            return compile_graph(graph, *args, **kwargs)

    module.OutputGraph.call_user_compiler = guard_and_compile


def _key_caches_by_the_switch(module: ModuleType) -> None:
    """The keys of AOTAutograd's cache and of Inductor's are both made of these attributes."""
    collect = module.FxGraphHashDetails.__init__
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))

    def collect_with_switch(details: Any, *args: Any, **kwargs: Any) -> None:
        collect(details, *args, **kwargs)
        if is_on:
            details.gpuops_switch = hashlib.sha256(sources).hexdigest()

    module.FxGraphHashDetails.__init__ = collect_with_switch


def _fuse_before_partitioning(module: ModuleType) -> None:
    """Any later, and the messages would already have been chosen to be saved for the backward."""
    canonicalize = module.canonicalize_aten_ir_passes

    def canonicalize_and_fuse(graph: torch.fx.GraphModule) -> None:
        from torch_ops._interop.compiled_switch.fuse import fuse_messages

        canonicalize(graph)
        if is_on:
            fuse_messages(graph)

    vars(module)["canonicalize_aten_ir_passes"] = canonicalize_and_fuse


def _fall_back_for_atomics(lowering: ModuleType) -> None:
    lacks_atomics = lowering.needs_fallback_due_to_atomic_add_limitations
    scatter_falls_back = lowering.use_scatter_fallback
    lower_index_put = lowering.index_put_impl_

    def is_ours(dtype: torch.dtype) -> bool:
        origin = str(lowering.V.graph.current_node.meta.get("original_aten"))
        return (
            is_on and dtype.is_floating_point and not any(word in origin for word in _IMAGE_WORDS)
        )

    def avoids_atomics(dtype: torch.dtype) -> bool:
        return is_ours(dtype) or lacks_atomics(dtype)

    def scatter_avoids_atomics(operator: Any, reduce: Any, dtype: torch.dtype, *more: Any) -> bool:
        accumulates = reduce is not None
        return (accumulates and is_ours(dtype)) or scatter_falls_back(
            operator, reduce, dtype, *more
        )

    def index_put_on_any_device(target: Any, *args: Any, **kwargs: Any) -> Any:
        """Later versions of torch ask `avoids_atomics` only about GPUs."""
        from unittest import mock

        as_gpu = mock.patch.object(lowering, "is_gpu", lambda _: True)  # noqa: PT008
        with as_gpu if is_ours(target.get_dtype()) else contextlib.nullcontext():
            return lower_index_put(target, *args, **kwargs)

    vars(lowering)["index_put_impl_"] = index_put_on_any_device
    vars(lowering)["needs_fallback_due_to_atomic_add_limitations"] = avoids_atomics
    vars(lowering)["use_scatter_fallback"] = scatter_avoids_atomics
