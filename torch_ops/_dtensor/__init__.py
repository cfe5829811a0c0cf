"""DTensor rules, one module a family. They are registered once something imports DTensor.

They are handlers, not sharding strategies: a strategy gives every rank the same arguments, and
each rank needs its own `row_offset`.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_DTENSOR = "torch.distributed.tensor"


def register() -> None:
    if _DTENSOR in sys.modules:
        _register_rules()
    else:  # Importing DTensor is slow, and fails in a torch without torch.distributed.
        sys.meta_path.insert(0, _Finder())


def _register_rules() -> None:
    from torch_ops._dtensor import bag, compile_cache, embedding, reduce

    embedding.register()
    bag.register()
    reduce.register()
    compile_cache.separate_ranks()


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _register_rules()


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _DTENSOR else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec
