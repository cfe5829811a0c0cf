"""Per-sample gradients and private training see a patched model as the stock one."""

import pytest
import torch
from patch.layers import IDS, runs_on_gpuops, with_patched_copy
from torch import nn
from torch.nn.utils._per_sample_grad import call_for_per_sample_grads
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:Full backward hook is firing")


@pytest.fixture(autouse=True)
def settable_backend_flags():
    """Opacus sets cuDNN's flags, which importing torch's OpInfo samples freezes for good."""
    with torch.backends.__allow_nonbracketed_mutation():
        yield


def test_call_for_per_sample_grads(device):
    stock, patched = with_patched_copy(nn.Embedding(10, 6, padding_idx=0, device=device))
    for table in (stock, patched):
        call_for_per_sample_grads(table)(IDS.to(device)).square().sum().backward()
    assert_close(patched.weight.grad_sample, stock.weight.grad_sample)


@pytest.mark.parametrize(
    ("cls", "mode"),
    [
        (nn.Embedding, "hooks"),
        (nn.Embedding, "functorch"),
        (nn.Embedding, "ew"),
        (nn.EmbeddingBag, "hooks"),
    ],
)
def test_grad_samples(cls, mode):
    grad_sample = pytest.importorskip("opacus.grad_sample")
    stock, patched = with_patched_copy(cls(10, 6))
    inputs = [IDS] if cls is nn.Embedding else [IDS.flatten(), torch.tensor([0, 3])]
    for table in (stock, patched):
        grad_sample.wrap_model(table, mode)(*inputs).square().sum().backward()
    assert_close(patched.weight.grad_sample, stock.weight.grad_sample)


@pytest.mark.parametrize("accumulate_into", [None, "grad"])
def test_ghost_clipping_stores_no_gradient_for_each_sample(accumulate_into):
    opacus = pytest.importorskip("opacus")
    rows = 10_000
    model = nn.Sequential(nn.Embedding(rows, 6), nn.Flatten(), nn.Linear(24, 3))
    stock, patched = with_patched_copy(model, accumulate_into=accumulate_into)
    loader = torch.utils.data.DataLoader([(ids, 1) for ids in IDS.repeat(8, 1)], batch_size=16)

    def largest_allocation_in_training(model):
        private, optimizer, criterion, _ = opacus.PrivacyEngine().make_private(
            module=model,
            optimizer=torch.optim.SGD(model.parameters(), lr=0.1),
            criterion=nn.CrossEntropyLoss(),
            data_loader=loader,
            noise_multiplier=0.0,
            max_grad_norm=0.1,
            poisson_sampling=False,
            grad_sample_mode="ghost",
        )
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            for ids, labels in [*loader, *loader]:
                optimizer.zero_grad()
                criterion(private(ids), labels).backward()
                optimizer.step()
        return max(event.self_cpu_memory_usage for event in profile.function_events)

    assert largest_allocation_in_training(patched) <= largest_allocation_in_training(stock)
    assert_close(patched.state_dict(), stock.state_dict())
    assert runs_on_gpuops(patched[0].eval())
