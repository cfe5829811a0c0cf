"""On, off, nested, in threads, from the command line, and what it reports."""

import doctest
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import torch_ops
from torch_ops import CallCount, disable, enable, is_enabled

pytestmark = pytest.mark.torch_internals


def add(device="cpu", dtype=torch.float32):
    ones = torch.ones(3, dtype=dtype, device=device)
    return ones.index_add(0, torch.zeros(3, dtype=torch.long, device=device), ones)


def is_routed(device="cpu"):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        add(device)
    return any(event.name.startswith("gpuops::") for event in profile.events())


def test_disable_restores_the_dispatchers_own_kernels(device, recwarn):
    def tables():
        return [torch._C._dispatch_dump(f"aten::{name}") for name in ("index_add", "amax", "put_")]

    before = tables()
    assert "gpuops" not in str(before)
    assert not is_routed(device)
    enable()
    enable()
    assert is_enabled()
    assert is_routed(device)
    disable()
    assert not is_enabled()
    assert not is_routed(device)
    assert tables() == before
    assert not [each for each in recwarn if "verrid" in str(each.message)]


def test_a_block_restores_what_was():
    with enable():
        with enable():
            disable()
            assert not is_routed()
        assert is_routed()
    assert not is_enabled()
    with pytest.raises(ZeroDivisionError), enable():
        _ = 1 / 0
    assert not is_routed()
    enable()
    with enable():
        pass
    assert is_routed()


def test_one_threads_block_does_not_end_anothers():
    with ThreadPoolExecutor(1) as other:
        with enable():
            theirs = other.submit(lambda: enable().__enter__()).result()
        assert is_enabled()
        other.submit(theirs.__exit__).result()
        assert not is_enabled()


def test_blocks_that_end_out_of_order():
    first, second = enable().__enter__(), enable().__enter__()
    first.__exit__()
    assert is_routed()
    second.__exit__()
    assert not is_routed()


def test_switching_while_other_threads_run_operators(device):
    stop = threading.Event()

    def work():
        results = set()
        while not stop.is_set():
            results.add(tuple(add(device).tolist()))
        return results

    with ThreadPoolExecutor(3) as pool:
        workers = [pool.submit(work) for _ in range(3)]
        for _ in range(200):
            with enable():
                add(device)
        stop.set()
    assert [worker.result() for worker in workers] == [{(4, 1, 1)}] * 3


def test_a_report_covers_its_own_block(device):
    with enable() as outer:
        add(device)
        with enable() as inner:
            add(device), add(device), add(device, torch.int64)
        add(device)
    assert inner.report().taken == (CallCount("index_add", "", 2, True),)
    assert outer.report().taken[0].times == 4
    assert "1  index_add: declined, as integers are exact in any order\n" in str(inner.report())
    assert inner.report().is_repeatable
    assert "no call" in str(enable().report())


def test_the_docstring_example():
    (example,) = doctest.DocTestFinder().find(
        enable, globs={"torch": torch, "torch_ops": torch_ops}
    )
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)


def test_a_lora_on_a_table_gains_with_no_code_of_its_own(device):
    peft = pytest.importorskip("peft")
    model = torch.nn.Sequential(torch.nn.Embedding(20, 8)).to(device)
    model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["0"]))
    with enable() as switch:
        model(torch.randint(20, [50], device=device)).sum().backward()
    assert [each.call for each in switch.report().taken] == ["embedding backward"]


SCRIPT = """
    import atexit, pickle, sys, torch
    from beside import NAME

    def child(_):
        import torch_ops
        print("child", torch_ops.is_enabled())

    if __name__ == "__main__":
        torch.zeros(1).index_add(0, torch.tensor([0, 0]), torch.ones(2))
        atexit.register(lambda: print("pickled", bool(pickle.dumps(child))))
        print(NAME, sys.argv[1:], flush=True)
        if "spawn" in sys.argv:
            torch.multiprocessing.spawn(child)
            sys.exit(3)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "train.py").write_text(textwrap.dedent(SCRIPT))
    (tmp_path / "beside.py").write_text("NAME = 'imported'")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}

    def run(*words, folder=None):
        command = [sys.executable, "-m", *(word.format(tmp_path) for word in words)]
        return subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )

    return run


def test_a_script_and_what_it_spawns(run):
    result = run("torch_ops.run", "--report", "{}/train.py", "spawn", "--report", "-m")
    assert result.stdout == "imported ['spawn', '--report', '-m']\nchild True\npickled True\n", (
        result.stderr
    )
    assert "1  index_add: taken" in result.stderr
    assert result.returncode == 3


def test_a_module_under_torchrun(run, tmp_path):
    launcher = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    result = run(*launcher, "-m", "torch_ops.run", "--report", "-m", "train", folder=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "report of rank 0:" in result.stderr
    assert "1  index_add: taken" in result.stderr
