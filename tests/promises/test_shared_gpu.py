"""No kernel needs the whole GPU: calls finish beside a long kernel, and on a part of the SMs."""

import pytest
import torch
from support.catalog import LARGE, all_examples
from support.compare import assert_same_results
from support.execution import run_python

ops = torch.ops.gpuops

pytestmark = pytest.mark.cuda

ROWS = 1 << 21  # three passes of the radix sort


def calls_that_fill_the_gpu():
    """Each way to group ids or to sort, on enough data to want every SM."""
    calls = []
    for count in (8192, 135_168, 1_500_000, 5_000_000):
        grad, ids = torch.randn(count, 4, device="cuda"), torch.randint(ROWS, [count]).cuda()
        calls.append(lambda grad=grad, ids=ids: ops.embedding_backward(grad, ids, ROWS))
    bags = torch.randint(ROWS, [4224, 32], device="cuda")
    calls.append(lambda: ops.embedding_bag_backward(grad[:4224], bags, None, ROWS))
    for shape in ([300, 60_000], [2, 200_000], [1, 3_000_000]):
        x = torch.randn(shape, device="cuda")
        calls += [lambda x=x: ops.sort(x), lambda x=x: ops.sum(x, 1)]
    return calls


def test_calls_end_before_a_long_kernel_on_another_stream():
    calls = calls_that_fill_the_gpu()
    for example in all_examples():
        given = example.arguments("cuda", LARGE)
        calls.append(lambda call=example.call, given=given: call(*given))
    ours, other = torch.cuda.Stream(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(ours):
        for call in calls:  # Loading a kernel, or growing the pool, may wait for the whole GPU.
            call()
    torch.cuda.synchronize()

    with torch.cuda.stream(other):
        torch.cuda._sleep(8_000_000_000)  # cycles, in one block
    long_kernel_ended = other.record_event()
    with torch.cuda.stream(ours):
        for call in calls:
            call()
    ours.record_event().synchronize()
    assert not long_kernel_ended.query()
    torch.cuda.synchronize()


def compare_in_a_green_context(sm_count):
    calls = calls_that_fill_the_gpu()
    expected = [call() for call in calls]
    torch.cuda.synchronize()
    context = torch.cuda.green_contexts.GreenContext.create(sm_count, torch.cuda.current_device())
    context.set_context()
    actual = [call() for call in calls]
    torch.cuda.synchronize()
    context.pop_context()
    for pair in zip(actual, expected, strict=True):
        assert_same_results(*pair)


@pytest.mark.parametrize("sm_count", [8, 32])
def test_a_green_context_gives_the_same_bits(sm_count):
    process = run_python(f"""
        import torch_ops
        from promises.test_shared_gpu import compare_in_a_green_context
        compare_in_a_green_context({sm_count})
    """)
    assert process.returncode == 0, process.stderr
