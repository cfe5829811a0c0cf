"""Schemas, opcheck, torch.compile and autocast. tests/export has the saved forms."""

import pytest
import torch
from support.broadcast import (
    REDUCERS,
    Case,
    assert_each,
    make_out,
    ops,
    pairwise,
    varied,
)
from support.compare import assert_same_bits, assert_same_results
from support.layouts import LAYOUTS
from support.memory import peak_cuda_bytes

OPERANDS = "Tensor lhs, Tensor rhs, str op"
SIGNATURES = {
    "broadcast": f"({OPERANDS}) -> Tensor",
    "broadcast_accumulate_": f"(Tensor(a!) out, {OPERANDS}) -> ()",
    "broadcast_reduce": f"({OPERANDS}, str reduce, int[1] dim, bool keepdim=False, *, "
    "Tensor? weight=None) -> Tensor",
    "broadcast_reduce_accumulate_": f"(Tensor(a!) out, {OPERANDS}, str reduce, *, "
    "Tensor? weight=None) -> ()",
}
PLAIN = Case((3, 1, 5), (4, 5))
WEIGHTED = Case((3, 1, 5), (4, 5), (2,), "sum", weight=(4, 1))


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("name", SIGNATURES)
def test_schema_is_fixed(name):
    expected = torch._C.parse_schema(f"gpuops::{name}{SIGNATURES[name]}")
    assert str(getattr(ops, name).default._schema) == str(expected)


def assert_opcheck(operator, *arguments, **options):
    assert set(torch.library.opcheck(operator.default, arguments, options).values()) == {"SUCCESS"}


def test_opcheck_broadcast(device):
    operands = PLAIN.operands(device)
    assert_opcheck(ops.broadcast, *PLAIN.leaves(operands), "div")
    out = make_out(PLAIN, torch.float32, device)
    assert_opcheck(ops.broadcast_accumulate_, out, *operands, "mul")


@pytest.mark.parametrize("reduce", ["mean", "amax", "logsumexp", "argmin"])
def test_opcheck_broadcast_reduce(device, reduce):
    lhs, rhs, weight = WEIGHTED.leaves(WEIGHTED.operands(device))
    assert_opcheck(ops.broadcast_reduce, lhs, rhs, "sub", reduce, [2], weight=weight)


def test_opcheck_broadcast_reduce_accumulate(device):
    lhs, rhs, weight = WEIGHTED.operands(device)
    out = make_out(WEIGHTED, torch.float32, device)
    assert_opcheck(ops.broadcast_reduce_accumulate_, out, lhs, rhs, "mul", "sum", weight=weight)


def test_meta_results_describe_the_real_ones(device):
    def described(case, operands):
        return [(x.shape, x.stride(), x.dtype) for x in case.result_and_gradients(operands)]

    def test(case):
        operands = case.operands(device)
        metas = [x.new_empty_strided(x.shape, x.stride(), device="meta") for x in operands]
        assert described(case, metas) == described(case, operands)

    cases = [PLAIN, Case((3, 4, 5), (5,)), *varied([WEIGHTED], reduce=REDUCERS)]
    assert_each(varied(cases, layout=LAYOUTS, dtype=[torch.bfloat16]), test)


def test_one_compilation_trains_at_any_size(device):
    def step(lhs, rhs):
        scaled = torch.ops.gpuops.broadcast(lhs, rhs[:, :1], "mul")
        return torch.ops.gpuops.broadcast_reduce(scaled, rhs, "add", "amax", [2])

    compiled = torch.compile(step, backend="aot_eager", fullgraph=True, dynamic=True)
    for stance, sizes in [("default", (3, 4, 5)), ("fail_on_recompile", (20, 17, 33))]:
        case = pairwise(*sizes)
        leaves = case.leaves(case.operands(device))
        with torch.compiler.set_stance(stance):
            results = compiled(*leaves), step(*leaves)
        assert_same_bits(*results)
        assert_same_results(*(torch.autograd.grad(y.sin().sum(), leaves) for y in results))


@pytest.mark.parametrize("case", [PLAIN, *varied([WEIGHTED], reduce=["amin"])], ids=str)
def test_compiled_autograd(device, case):
    leaves = case.leaves(case.operands(device))
    expected = torch.autograd.grad(case.run(*leaves).sin().sum(), leaves)
    loss = case.run(*leaves).sin().sum()
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager", fullgraph=True)):
        loss.backward()
    assert_same_results([leaf.grad for leaf in leaves], expected)


def test_autocast_gives_the_dtype_of_the_eager_composition(device):
    def test(case):
        operands = case.operands(device)
        with torch.autocast(device, torch.bfloat16):
            result, dtype = case.run(*operands), case.eager(*operands).dtype
        assert_same_bits(result, case.run(*(x.float() for x in operands)).to(dtype))

    cases = [PLAIN, *varied([WEIGHTED], reduce=REDUCERS)]
    assert_each(varied(cases, dtype=[torch.bfloat16, torch.float32]), test)


@pytest.mark.cuda
@pytest.mark.parametrize("wanted", [(), ("lhs",), ("lhs", "rhs")])
def test_autocast_stores_no_expansion(wanted):
    case = pairwise(100, 90, 64, op="squared_diff", dtype=torch.bfloat16, wanted=wanted)
    operands = torch.broadcast_tensors(*case.operands("cuda"))
    leaves = case.leaves(operands)
    with torch.autocast("cuda", torch.bfloat16):
        assert peak_cuda_bytes(lambda: case.run(*leaves)) < case.shape.numel()
        result = case.run(*leaves)
    wide = case.leaves([x.float() for x in operands])
    expected = case.run(*wide)
    assert_same_bits(result.detach(), expected.detach())
    if wanted:  # Each element of an expansion has its own gradient.
        (gradient,) = torch.autograd.grad(result.sum(), leaves[0])
        assert_same_bits(gradient, torch.autograd.grad(expected.sum(), wide[0])[0].bfloat16())
