"""Both ONNX exporters write a patched model as they write the stock one."""

import pytest
import torch
from patch.layers import IDS, Scaled, runs_on_gpuops, with_patched_copy
from torch import nn
from torch.testing import assert_close

import torch_ops

onnxruntime = pytest.importorskip("onnxruntime")
pytest.importorskip("onnxscript")

both_exporters = pytest.mark.parametrize(
    "dynamo", [True, pytest.param(False, marks=pytest.mark.torchscript)]
)


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(10, 6, padding_idx=0)
        self.scaled = Scaled(10, 6)
        self.bags = nn.EmbeddingBag(10, 6, mode="sum")
        self.ours = torch_ops.nn.Embedding(10, 6)

    def forward(self, ids):
        return self.words(ids) + self.scaled(ids) + self.ours(ids), self.bags(ids)


def run_in_onnx(model, dynamo, folder):
    path = folder / "model.onnx"
    torch.onnx.export(model, (IDS,), path, input_names=["ids"], dynamo=dynamo)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return [torch.from_numpy(output) for output in session.run(None, {"ids": IDS.numpy()})]


@both_exporters
def test_export(dynamo, tmp_path):
    stock, patched = with_patched_copy(Tables().eval())
    assert_close(run_in_onnx(patched, dynamo, tmp_path), stock(IDS))
    assert runs_on_gpuops(patched.words)
