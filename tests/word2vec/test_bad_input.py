"""Bad input to word2vec_step_ is named, and nothing is written."""

import pytest
from support.execution import assert_device_assertion
from support.refusals import refused
from support.word2vec import MAX_WORD2VEC_WIDTH, Step, ops

STEP = "word2vec_step_"


def test_bad_arguments(device):
    good = Step().arguments(device)
    w_in, w_out = good["w_in"], good["w_out"]
    changes = [
        ("w_in", w_in.double()),
        ("w_out", w_out.half()),
        ("w_in", w_in[0]),
        ("w_out", w_out[:, 1:]),
        ("w_in", w_in[:1].expand_as(w_in)),
        ("w_out", w_in),
        ("labels", good["labels"][1:]),
        ("labels", good["labels"][None]),
        ("labels", good["labels"].cfloat()),
        ("labels", w_out.view(-1)),
        ("input_offsets", good["input_offsets"][1:]),
        ("input_offsets", good["input_offsets"][:0]),
        ("lr", good["lr"].expand(2)),
        ("lr", good["lr"].long()),
        ("lr", w_in[0, 0]),
    ]
    for name in ("inputs", "input_offsets", "targets", "target_offsets"):
        changes += [(name, good[name].float()), (name, good[name][None])]
    for place, (name, value) in enumerate(changes):
        with refused(f"change {place}, of {name}", STEP, [name], [w_in, w_out]):
            ops.word2vec_step_(**good | {name: value})

    wide = Step(width=MAX_WORD2VEC_WIDTH + 1).arguments(device)
    with refused("too wide", STEP, [str(MAX_WORD2VEC_WIDTH + 1)], [wide["w_in"]]):
        ops.word2vec_step_(**wide)


def test_bad_values_on_the_cpu():
    good = Step().arguments("cpu")
    changes = [("inputs", -1, id_, IndexError) for id_ in (-1, 5, 2**32 + 1)]
    changes += [("targets", -1, id_, IndexError) for id_ in (-1, 6, 2**32 + 1)]
    for name in ("input_offsets", "target_offsets"):
        changes += [(name, 0, -1, IndexError), (name, -1, int(good[name][-1]) + 1, IndexError)]
        changes += [(name, -1, 0, RuntimeError)]
    for name, place, value, error in changes:
        bad = good[name].clone()
        bad[place] = value
        written = [good["w_in"], good["w_out"]]
        with refused(f"{name}[{place}] = {value}", STEP, [name], written, error):
            ops.word2vec_step_(**good | {name: bad})


@pytest.mark.cuda
@pytest.mark.parametrize(("name", "excess"), [("targets", 2**32), ("input_offsets", 1)])
def test_bad_values_on_cuda(name, excess):
    setup = f"""
        from support.word2vec import Step
        arguments = Step().arguments('cuda')
        arguments['{name}'][-1] += {excess}
    """
    assert_device_assertion(setup, "ops.word2vec_step_(**arguments)")
