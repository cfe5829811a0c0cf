"""The same bits every run, forward and backward."""

from support.cases import assert_each
from support.catalog import all_examples, for_each
from support.kernel_paths import assert_same_outcome, refill

RUNS = 8


@for_each(all_examples())
def test_same_bits_every_run(device, example):
    def test(path):
        arguments, original = path.twins(device)
        first = [tensor.clone() for tensor in path.outcome(arguments)]
        for _ in range(RUNS - 1):
            refill(arguments, original)
            assert_same_outcome(path.outcome(arguments), first)

    assert_each(example.kernel_paths(device), test)
