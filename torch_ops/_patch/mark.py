"""What a patched module holds: a mark, and its `accumulate_into` option."""

from collections.abc import Callable

from torch.nn import Module

from torch_ops._patch import forwards
from torch_ops._patch.forwards import MARK


class Mark(int):
    """Installs the forwards that obey it, so a pickle is patched in whichever process opens it.

    It is an `int` because TorchScript tells modules of one class apart only by attributes of the
    types that it knows. Pickles name this class, so its path is permanent.
    """

    def __new__(cls) -> "Mark":
        forwards.install()
        return super().__new__(cls, 1)

    def __reduce__(self) -> tuple[type["Mark"], tuple[()]]:
        return Mark, ()


def is_marked(module: Module) -> bool:
    return MARK in vars(module)


def mark(module: Module) -> None:
    vars(module)[MARK] = Mark()
    vars(module).setdefault("accumulate_into", None)


def unmark(module: Module) -> None:
    vars(module).pop(MARK, None)
    vars(module).pop("accumulate_into", None)


def build_and_mark(build: Callable[..., Module], *arguments: object) -> Module:
    """Opens a patched subclass that release 0.1.0 pickled."""
    module = build(*arguments)
    mark(module)
    return module
