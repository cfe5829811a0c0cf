"""TorchRec's embedding bags on gpuops: a sharder, and a conversion for one GPU.

This module needs TorchRec and FBGEMM, which `import torch_ops` alone never imports.
"""

import importlib.util

if importlib.util.find_spec("torchrec") is None:
    raise ModuleNotFoundError(
        "torch_ops.torchrec needs TorchRec. Install the releases of torchrec and fbgemm-gpu that "
        "were made for your torch, as docs/torchrec.md shows.",
        name="torchrec",
    )

from torch_ops._interop.torchrec.sharder import EmbeddingBagCollectionSharder
from torch_ops._interop.torchrec.unsharded import convert

__all__ = ["EmbeddingBagCollectionSharder", "convert"]
