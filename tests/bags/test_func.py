"""`torch.func`: vmap against a loop, and its derivatives against autograd's."""

import itertools

import pytest
import torch
from support.bags import (
    ACCUMULATE,
    BACKWARD,
    CALLS,
    MAX,
    POOL,
    bags_of,
    every_mode,
    make_arguments,
    run,
)
from support.embedding import uniform
from support.schemas import overload
from torch import func
from torch.testing import assert_close

# PyTorch's warning that an operator has no batching rule.
pytestmark = [
    pytest.mark.torch_internals,
    pytest.mark.filterwarnings("error:There is a performance drop"),
]

ROWS, WIDTH, IDS = 6, 2, 8
LENGTHS = ([3, 0, 5], [0, 0, 0], [1, 4, 1])  # of each sample's bags
every_form = pytest.mark.parametrize("form", ["2-d", "offsets", "last offset"])
out_of_place = pytest.mark.parametrize(
    ("op", "mode"), [call for call in CALLS if call[0] != ACCUMULATE]
)


def make_samples(op, mode, device, form, **options):
    def bags(lengths):
        ids = uniform(ROWS, IDS, device)
        if form == "2-d":
            return {"indices": ids.view(2, -1)}
        left_over = 0 if form == "last offset" else None
        return bags_of(lengths, ROWS, device, left_over=left_over) | {"indices": ids}

    return [
        make_arguments(op, bags(lengths), ROWS, WIDTH, torch.float64, mode, **options)
        for lengths in LENGTHS
    ]


def tensor_names(samples):
    return [name for name, x in samples[0].items() if torch.is_tensor(x)]


def stacked(samples, names, dim=0):
    return {name: torch.stack([sample[name] for sample in samples], dim) for name in names}


def assert_vmap_is_a_loop(op, samples, names, dim=0):
    """With `names` batched, the values agree, and so do the gradients that flow back."""
    batched = stacked(samples, names, dim)
    tensors = {name: samples[0][name].clone() for name in tensor_names(samples)} | batched
    leaves = [x.requires_grad_() for x in tensors.values() if x.is_floating_point()]

    def call(own):
        result = overload(op)(**samples[0] | tensors | own)
        return result if op == MAX else (result,)

    results = func.vmap(call, dim)(batched)
    each = [call({name: batched[name].select(dim, i) for name in names}) for i in range(3)]
    expected = [torch.stack(parts) for parts in zip(*each, strict=True)]
    assert_close(results, expected)
    grad = torch.randn_like(expected[0])
    assert_close(*(torch.autograd.grad(y[0], leaves, grad) for y in (results, expected)))


@out_of_place
@every_form
def test_vmap_over_any_mix_of_arguments(device, op, mode, form):
    samples = make_samples(op, mode, device, form, padding_idx=1)
    names = tensor_names(samples)
    for count in range(1, len(names) + 1):
        for mix in itertools.combinations(names, count):
            # Winners belong to the bags that they were found in.
            with_winners = {"max_positions", "indices", "offsets"}.intersection(names)
            if "max_positions" in names and with_winners & set(mix) not in (set(), with_winners):
                continue
            assert_vmap_is_a_loop(op, samples, mix, dim=count % 2)


@pytest.mark.parametrize("op", [POOL, BACKWARD])
@pytest.mark.parametrize("mode", ["weighted", "mean"])
@every_form
def test_vmap_counts_frequencies_within_a_sample(device, op, mode, form):
    samples = make_samples(op, mode, device, form, scale_grad_by_freq=True)
    assert_vmap_is_a_loop(op, samples, ["indices"])
    assert_vmap_is_a_loop(op, samples, tensor_names(samples))


@out_of_place
def test_vmap_ignores_any_id_after_a_last_offset(device, op, mode):
    samples = make_samples(op, mode, device, "last offset")
    for sample, lengths in zip(samples, LENGTHS, strict=True):
        sample["indices"][sum(lengths) :] = -7
    assert_vmap_is_a_loop(op, samples, tensor_names(samples))


@pytest.mark.parametrize(("name", "is_sparse"), [("indices", True), ("weight", False)])
def test_vmap_gives_a_sparse_gradient_unless_it_joins_tables(device, name, is_sparse):
    samples = make_samples(POOL, "sum", device, "offsets", sparse=True)
    batched = stacked(samples, [name])
    weight = (samples[0] | batched)["weight"].requires_grad_()
    func.vmap(lambda own: run(POOL, samples[0] | own))(batched).sum().backward()
    assert weight.grad.is_sparse == is_sparse
    assert weight.grad.sum() == len(samples) * IDS * WIDTH


def test_nested_vmap(device):
    weights = torch.randn(2, ROWS, WIDTH, device=device)
    ids = torch.randint(ROWS, [3, 4, 5], device=device)
    over_ids = func.vmap(torch.ops.gpuops.embedding_bag, (None, 0))
    assert_close(func.vmap(over_ids, (0, None))(weights, ids), weights[:, ids].mean(-2))


@pytest.mark.parametrize("form", ["offsets", "last offset"])
@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("indices", (0, 0), ROWS),
        ("indices", (2, 0), -1),
        ("offsets", (2, 0), 1),
        ("offsets", (1, -1), IDS + 1),
        ("offsets", (0, -1), 2),
    ],
)
def test_vmap_does_not_let_a_bad_value_reach_another_sample(form, name, place, value):
    samples = make_samples(POOL, "sum", "cpu", form)
    batched = stacked(samples, tensor_names(samples))
    batched[name][place] = value
    with pytest.raises((IndexError, RuntimeError), match=name):
        func.vmap(lambda own: run(POOL, samples[0] | own))(batched)


@every_mode
@every_form
def test_per_sample_gradients(device, mode, form):
    samples = make_samples(POOL, mode, device, form, padding_idx=1)
    floats = {x: samples[0][x] for x in ("weight", "per_sample_weights") if x in samples[0]}
    names = [name for name in tensor_names(samples) if name not in floats]

    def loss(floats, bags):
        return run(POOL, samples[0] | floats | bags).sin().sum()

    result = func.vmap(func.grad(loss), (None, 0))(floats, stacked(samples, names))
    leaves = [x.requires_grad_() for x in floats.values()]
    for i, sample in enumerate(samples):
        expected = torch.autograd.grad(loss(floats, {name: sample[name] for name in names}), leaves)
        assert_close([x[i] for x in result.values()], expected)


@out_of_place
def test_both_modes_give_the_same_jacobians(device, op, mode):
    arguments = make_samples(op, mode, device, "last offset", padding_idx=1)[2]
    for name in {"weight", "grad", "per_sample_weights"}.intersection(arguments):

        def function(x, name=name):
            return run(op, arguments | {name: x})

        expected = torch.autograd.functional.jacobian(function, arguments[name])
        assert_close(func.jacrev(function)(arguments[name]), expected)
        assert_close(func.jacfwd(function)(arguments[name]), expected)


@pytest.mark.parametrize(("mode", "reduction"), [("mean", torch.mean), ("max", torch.amax)])
def test_hessian(device, mode, reduction):
    weight = torch.randn(ROWS, WIDTH, dtype=torch.float64, device=device)
    ids = torch.randint(ROWS, [3, 4], device=device)
    ours = func.hessian(lambda w: torch.ops.gpuops.embedding_bag(w, ids, mode=mode).sin().sum())
    assert_close(ours(weight), func.hessian(lambda w: reduction(w[ids], 1).sin().sum())(weight))
