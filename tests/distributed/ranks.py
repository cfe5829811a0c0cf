"""Processes that stay in one process group and run many checks, since each start takes seconds."""

import importlib
import multiprocessing
import os
import tempfile
import traceback
from multiprocessing.connection import wait
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

import torch_ops  # noqa: F401

TIMEOUT_SECONDS = 300


class Ranks:
    def __init__(self, device, count):
        self.device, self.count = device, count
        self._workers = {}

    def run(self, check, *args):
        """Call `check(device, *args)` on every rank. It is a global of a file in this folder."""
        __tracebackhide__ = True
        if not self._workers:
            self._start()
        for pipe in self._workers:
            pipe.send((Path(check.__code__.co_filename).stem, check.__name__, args))
        running = set(self._workers)
        try:
            while running:
                ready = wait(running, TIMEOUT_SECONDS)
                if failure := ready[0].recv() if ready else "the ranks timed out":
                    pytest.fail(failure, pytrace=False)
                running.remove(ready[0])
        finally:
            if running:  # The others may be waiting in a collective.
                self.stop()

    def _start(self):
        self._folder = tempfile.TemporaryDirectory()
        context = multiprocessing.get_context("spawn")
        for rank in range(self.count):
            ours, theirs = context.Pipe()
            args = (theirs, self.device, rank, self.count, f"file://{self._folder.name}/store")
            self._workers[ours] = context.Process(target=_serve, args=args, daemon=True)
            self._workers[ours].start()
            theirs.close()

    def stop(self):
        for process in self._workers.values():
            process.kill()
            process.join()
        if self._workers:
            self._folder.cleanup()
        self._workers = {}


def _serve(pipe, device, rank, count, store):
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    if device == "cuda":
        torch.cuda.set_device(rank)
    backend = "nccl" if device == "cuda" else "gloo"
    dist.init_process_group(backend, init_method=store, rank=rank, world_size=count)
    while True:
        module, name, args = pipe.recv()
        try:
            check = getattr(importlib.import_module(f"distributed.{module}"), name)
            torch.manual_seed(0)
            check(device, *args)
            pipe.send(None)
        except BaseException as error:  # pytest's failures are not Exceptions
            pipe.send(f"rank {rank}: {''.join(traceback.format_exception(error))}")
