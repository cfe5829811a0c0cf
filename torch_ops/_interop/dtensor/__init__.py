"""DTensor rules, one module a family. They are registered once something imports DTensor.

They are handlers, not sharding strategies: a strategy gives every rank the same arguments, and
each rank needs its own `row_offset`.
"""

from types import ModuleType

from torch_ops._interop.after_import import after_import


def register() -> None:
    # Importing DTensor is slow, and fails in a torch without torch.distributed.
    after_import("torch.distributed.tensor", _register_rules)


def _register_rules(_: ModuleType) -> None:
    from torch_ops._interop.dtensor import bag, compile_cache, embedding, reduce

    embedding.register()
    bag.register()
    reduce.register()
    compile_cache.separate_ranks()
