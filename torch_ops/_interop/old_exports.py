"""Migrates exported programs as they are loaded."""

from types import ModuleType
from typing import Any

import torch

from torch_ops._interop.after_import import after_import


def register() -> None:
    after_import("torch._export.serde.serialize", _migrate_nodes)


def _migrate_nodes(module: ModuleType) -> None:
    load_node = module.GraphModuleDeserializer.deserialize_node

    def load_and_migrate(loader: Any, stored: Any, target: Any) -> None:
        load_node(loader, stored, target)
        if target is torch.ops.gpuops.multi_dot.default:
            # In 0.1.0 it returned its items' dtype, on which the rest of the program relies.
            node = next(iter(reversed(loader.graph.nodes)))
            if node.meta["val"].dtype.itemsize == 2:
                node.update_kwarg("dtype", node.meta["val"].dtype)

    module.GraphModuleDeserializer.deserialize_node = load_and_migrate
