"""Files that earlier releases saved still open, give the same outputs and train."""

import copy
import functools
import re
import zipfile
from pathlib import Path

import pytest
import torch
from export.model import train
from export.tools import operators_dispatched
from fixtures.models import Doubled, Tagger, TwoTables, known_weights
from fixtures.write import write
from torch import nn
from torch.export.passes import move_to_device_pass
from torch.testing import assert_close
from torch.utils._pytree import tree_map

import torch_ops

FIXTURES = Path(__file__).parents[1] / "fixtures"
BATCHES = [[[1, 9, 1, 0], [7, 1, 9, 3]], [[2, 2, 5], [0, 4, 8], [6, 2, 9]], [[3, 1], [1, 1]]]


class StockTagger(nn.Module):
    """`Tagger` with no gpuops in it."""

    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(10, 4, padding_idx=0)
        self.rare_words = nn.Embedding(10, 4, scale_grad_by_freq=True)
        self.register_buffer("usage", torch.zeros(4))

    def forward(self, ids):
        x = self.words(ids) + self.rare_words(ids)
        self.usage += x.detach().abs().mean((0, 1))
        return x.max(2).values.sum(1) + x.logsumexp((1, 2)) + x.square().mean((1, 2))


class StockRanker(nn.Module):
    """`Ranker` with no gpuops in it."""

    def __init__(self):
        super().__init__()
        self.bags = nn.EmbeddingBag(10, 4, mode="mean", padding_idx=0)
        self.centres = nn.Parameter(torch.empty(4, 4))
        self.register_buffer("usage", torch.zeros(4))

    def forward(self, ids):
        x = self.bags(ids) + self.centres[0]
        far = (x[:, None] - self.centres).square().mean(2)
        mixed = x.gather(1, far.argsort(dim=1, stable=True)) @ self.centres
        seen = x.detach().sum(0).sort().values
        self.usage += seen * (seen + seen[0])
        return (far.amax(1) + mixed[:, 1] + x.square().sum()) / 8


both_models = pytest.mark.parametrize(
    ("suffix", "stock"), [("", StockTagger), ("_ranker", StockRanker)], ids=["tagger", "ranker"]
)


def releases_with(name):
    """A release stores only the formats that it changed."""
    folders = sorted(file.parent for file in FIXTURES.glob(f"v*/{name}"))
    return pytest.mark.parametrize("release", folders, ids=lambda folder: folder.name)


def assert_trains_like(model, stock_class, device):
    batches = [torch.tensor(ids) for ids in BATCHES]
    expected = train(known_weights(stock_class()).double(), batches)
    actual = train(model, [ids.to(device) for ids in batches])
    assert_close(actual, tree_map(lambda exact: exact.to(device, torch.float32), expected))


def load_patched(release, device):
    return torch.load(release / "patched.pt", map_location=device, weights_only=False)


@pytest.mark.torchscript
@both_models
@releases_with("scripted.pt")
def test_scripted_model(release, device, suffix, stock):
    assert_trains_like(torch.jit.load(release / f"scripted{suffix}.pt", device), stock, device)


@both_models
@releases_with("exported.pt2")
def test_exported_program(release, device, suffix, stock):
    program = move_to_device_pass(torch.export.load(release / f"exported{suffix}.pt2"), device)
    assert_trains_like(program.module(), stock, device)


@releases_with("state_dict.pt")
def test_state_dict(release, device):
    model = Tagger().to(device)
    model.load_state_dict(torch.load(release / "state_dict.pt"))
    assert_trains_like(model, StockTagger, device)


# Unpickling skips `__init__`, so these modules lack any attribute that was added since.


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda model: model, id="as_loaded"),
        pytest.param(copy.deepcopy, id="copied"),
    ],
)
@releases_with("patched.pt")
def test_patched_model(release, device, convert):
    model = convert(load_patched(release, device))
    for table in (model.plain, model.doubled):
        assert torch_ops.is_patched(table)
        assert table.accumulate_into is None
        lookup = functools.partial(table, torch.tensor(BATCHES[0], device=device))
        assert operators_dispatched(lookup) == {"gpuops::embedding"}
    assert type(model.doubled) is Doubled
    assert repr(model) == repr(TwoTables())
    assert_trains_like(model, TwoTables, device)


@releases_with("patched.pt")
def test_patched_model_compiles(release, device):
    model = load_patched(release, device)
    model.compile(backend="aot_eager", fullgraph=True, dynamic=True)
    assert_trains_like(model, TwoTables, device)


@pytest.mark.torchscript
@releases_with("patched.pt")
def test_patched_model_scripts(release, device):
    model = load_patched(release, device)
    model.plain = torch.jit.script(model.plain)  # TorchScript has no `super()` for the other.
    assert_trains_like(model, TwoTables, device)


@releases_with("patched.pt")
def test_patched_model_unpatches(release):
    model = load_patched(release, "cpu")
    assert torch_ops.unpatch(model) == ["plain", "doubled"]
    assert operators_dispatched(lambda: assert_trains_like(model, TwoTables, "cpu")) == set()


@releases_with("patched_parts.pt")
def test_patched_bag_keeps_its_option(release, device):
    bags = torch.load(release / "patched_parts.pt", device, weights_only=False)["bags"]
    stock = known_weights(nn.EmbeddingBag(10, 4, mode="sum")).to(device)
    ids = torch.tensor(BATCHES[0], device=device)

    def two_backwards(table):
        for _ in range(2):
            table(ids).square().sum().backward()

    two_backwards(stock)
    assert "gpuops::embedding_bag_accumulate_" in operators_dispatched(lambda: two_backwards(bags))
    assert type(bags) is nn.EmbeddingBag
    assert_close(bags.weight.grad, stock.weight.grad)


@releases_with("patched_parts.pt")
def test_patched_lora_lookup(release, device):
    look_up = torch.load(release / "patched_parts.pt", device, weights_only=False)["lora_lookup"]
    ids = torch.tensor(BATCHES[0], device=device)
    weight = torch.randn(10, 2, device=device, requires_grad=True)
    assert operators_dispatched(lambda: look_up(ids, weight)) == {"gpuops::embedding"}
    rows = look_up(ids, weight)
    rows.sum().backward()
    assert_close(rows, weight[ids])
    assert weight.grad[:, 0].tolist() == [0, 3, 0, 1, 0, 0, 0, 1, 0, 2]  # Row 0 is padding.


def paths_in(folder):
    found = []
    for file in filter(zipfile.is_zipfile, folder.iterdir()):
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                found += re.findall(rb"/[\w./-]+\.py\b", archive.read(name))
    return found


@pytest.mark.parametrize("release", sorted(FIXTURES.glob("v*")), ids=lambda folder: folder.name)
def test_fixtures_name_no_source_path(release):
    assert paths_in(release) == []


def test_writer_never_overwrites_and_names_no_source_path(tmp_path):
    folder = tmp_path / "new"
    write(folder)
    written = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert written.keys() >= {"exported.pt2", "patched.pt", "state_dict.pt"}
    assert paths_in(folder) == []
    with pytest.raises(SystemExit, match="never rewritten"):
        write(folder)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == written


def test_writer_adds_the_named_formats_beside_other_files(tmp_path):
    (tmp_path / "other").touch()
    write(tmp_path, "patched")
    assert {file.name for file in tmp_path.iterdir()} == {"other", "patched.pt", "patched_parts.pt"}
