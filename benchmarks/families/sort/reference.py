"""Checks every key, index and value exactly, against PyTorch's stable sort."""

import torch
from torch import Tensor

from benchmarks.checks import check_equal, poison_next_allocation
from benchmarks.families.sort import contenders
from benchmarks.families.sort.workloads import Workload


def check_sort(workload: Workload, keys: Tensor) -> None:
    poison_next_allocation(keys.shape, torch.float64, keys.device)  # The size of the indices.
    result = contenders.ours(workload)(keys)
    for actual, expected in zip(result, contenders.eager(workload)(keys), strict=True):
        check_equal(actual, expected)


def check_in_place(workload: Workload, keys: Tensor) -> None:
    actual = contenders.ours_in_place(workload, keys.clone())
    expected, _ = contenders.eager(workload)(keys)
    check_equal(actual, expected)


def check_by_key_in_place(workload: Workload, keys: Tensor, values: Tensor) -> None:
    actual_keys, actual_values = keys.clone(), values.clone()
    contenders.ours_by_key_in_place(workload, actual_keys, actual_values)
    expected_keys, indices = contenders.eager(workload)(keys)
    check_equal(actual_keys, expected_keys)
    check_equal(actual_values, values.gather(workload.dim, indices))
