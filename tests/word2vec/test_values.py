"""word2vec_step_ against float64."""

import dataclasses

import pytest
import torch
from support.cases import varied
from support.compare import FLOAT_DTYPES, INDEX_DTYPES, assert_same_bits
from support.execution import cpu_threads
from support.layouts import WRITABLE_LAYOUTS, misaligned, strided, trimmed
from support.word2vec import MAX_WORD2VEC_WIDTH, Step, assert_stepped, check_steps, ops, stepped

MODELS = {
    "skip-gram, negative sampling": Step(),
    "skip-gram, hierarchical softmax": Step(targets=(1, 9), hierarchical=True),
    "CBOW, negative sampling": Step(inputs=(1, 6)),
    "CBOW, hierarchical softmax": Step(inputs=(1, 6), targets=(1, 9), hierarchical=True),
}
CBOW = MODELS["CBOW, hierarchical softmax"]
EITHER = [False, True]


@pytest.mark.sanitize
@pytest.mark.parametrize("model", MODELS)
def test_models(device, model):
    check_steps(varied([MODELS[model]], width=[7, 8], disjoint=EITHER, update_out=EITHER), device)


def test_one_step_by_hand(device):
    w_in = torch.tensor([[2.0, 0.0], [0.0, 0.0]], device=device)
    w_out = torch.tensor([[0.0, 4.0]], device=device)
    lists = (torch.tensor(x, device=device) for x in ([0, 1], [0, 2], [0], [1], [0, 1], 0.5))
    loss = ops.word2vec_step_(w_in, w_out, *lists)
    assert w_in.tolist() == [[2, 1], [0, 1]]
    assert w_out.tolist() == [[0.25, 4]]
    assert loss.item() == pytest.approx(0.693147)


def test_repeated_rows_see_each_others_updates(device):
    step = Step(examples=3, rows=1, inputs=(3, 3), targets=(9, 9), hierarchical=True)
    check_steps(varied([step], width=[5, 128], disjoint=EITHER), device)


def test_widths(device):
    """The edges of a vector, of a warp of them and of the warps that fit in a block."""
    widths = [0, 1, 3, 4, 5, 31, 32, 33, 100, 124, 128, 132, 300, 512, 513]
    widths += [1704, 1706, 1707, 2275, 2276, 3413, 3414, MAX_WORD2VEC_WIDTH - 1, MAX_WORD2VEC_WIDTH]
    check_steps(varied([CBOW], width=widths, examples=[6], disjoint=[True]), device)


def test_lists_around_a_warps_length(device):
    counts = [(count, count) for count in (1, 31, 32, 33, 65)]
    step = Step(examples=2, rows=40, hierarchical=True)
    check_steps(varied([step], inputs=counts, targets=counts), device)


def test_empty_examples_and_calls(device):
    ranges = [(0, 0), (0, 2)]
    steps = varied([CBOW], examples=[0, 1, 12], inputs=ranges, targets=ranges, disjoint=EITHER)
    check_steps(steps, device)


def test_ids_outside_the_offsets_are_ignored(device):
    arguments = CBOW.arguments(device)
    for name in ("input_offsets", "target_offsets"):
        arguments[name] = arguments[name][2:-3]
    expected = stepped(arguments)
    assert_stepped(arguments, CBOW.run(arguments), expected)


def test_layouts(device):
    def padded_by_a_vector(table):
        return trimmed(table, 4)

    layouts = [*WRITABLE_LAYOUTS, padded_by_a_vector]
    steps = varied([CBOW], in_layout=layouts, out_layout=layouts)
    check_steps(steps + varied([CBOW], list_layout=[strided, misaligned]), device)


def test_dtypes(device):
    steps = varied([CBOW], id_dtype=INDEX_DTYPES, offset_dtype=INDEX_DTYPES)
    steps += varied([CBOW], label_dtype=[*FLOAT_DTYPES, torch.bool, torch.uint8, torch.int64])
    check_steps(steps + varied([CBOW], lr_dtype=FLOAT_DTYPES), device)


def test_soft_labels_and_saturated_scores(device):
    step = Step(targets=(1, 1), disjoint=True)
    for scale in (1, 1000):
        arguments = step.arguments(device)
        arguments["w_in"] *= scale
        arguments["lr"] /= scale
        arguments["labels"].uniform_()
        expected = stepped(arguments)
        assert_stepped(arguments, step.run(arguments), expected)


def test_many_disjoint_examples_run_concurrently(device):
    step = Step(inputs=(1, 2), targets=(1, 2), rows=4, disjoint=True)
    counts = [1, 3, 4, 5, 2000]
    if device == "cuda":
        warps = 16 * torch.cuda.get_device_properties(device).multi_processor_count
        counts += [warps, warps + 1, 2 * warps + 1]
    steps = varied([step], examples=counts, update_out=EITHER)
    with cpu_threads(3):
        check_steps([*steps, dataclasses.replace(step, examples=101, rows=1)], device)


@pytest.mark.cuda
@pytest.mark.parametrize("width", [4, 5])
def test_concurrent_examples_lose_no_update(width):
    """All add to row 0. Its score stays saturated, so each step is lr and each sum is exact."""
    examples = 4096
    w_in = torch.zeros(examples, width, device="cuda")
    w_in[0, 0] = -1000
    w_out = torch.ones(1, width, device="cuda")
    zeros = torch.zeros(examples, dtype=torch.int64, device="cuda")
    offsets = torch.arange(examples + 1, device="cuda")
    lr = torch.tensor(1 / examples, device="cuda")
    ops.word2vec_step_(w_in, w_out, zeros, offsets, zeros, zeros + 1, offsets, lr, update_out=False)
    assert w_in[0].tolist() == [-999] + [1] * (width - 1)


def test_deterministic_algorithms_give_order_and_the_same_bits(device):
    step = dataclasses.replace(CBOW, examples=1500, rows=400, width=32)
    with cpu_threads(3):
        check_steps([step], device)
    arguments = step.arguments(device)
    results = []
    for threads in (1, 3, 3):
        copies = {name: x.clone() for name, x in arguments.items()}
        with cpu_threads(threads):
            loss = step.run(copies)
        results.append(torch.cat([x.flatten() for x in (copies["w_in"], copies["w_out"], loss)]))
        assert_same_bits(results[-1], results[0])
