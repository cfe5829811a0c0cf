"""Defers work on a module that is slow to import until something else imports it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

Action = Callable[[ModuleType], None]


def after_import(name: str, action: Action) -> None:
    """Call `action` on the module `name`: now if it is loaded, or else as its import ends."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, action))


class _Finder:
    def __init__(self, name: str, action: Action) -> None:
        self.name = name
        self.action = action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self.name else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin, self.action)
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, action: Action) -> None:
        super().__init__(name, path)
        self.action = action

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self.action(module)
