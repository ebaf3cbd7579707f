"""Times a JAX function under XLA and under `rewrite`, and compares the results."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import jax
import numpy as np

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # `rewrite` shares the card
DEVICE = os.environ.get("REWRITE_DEVICE", "cuda")
QUEUED = 4  # runs of XLA, so that Python's dispatch hides behind the device's work


@dataclass
class Run:
    ms: float
    scratch_mb: float
    error: float  # the relative L2 distance of the worst result from the expected one


def time_ms(start: Callable[[], object], wait: Callable[[Any], object]) -> float:
    """The median over a quarter of a second, after one run to warm up."""
    wait(start())
    seconds: list[float] = []
    while len(seconds) < 5 or sum(seconds) < 0.25:
        before = time.perf_counter()
        wait(start())
        seconds.append(time.perf_counter() - before)
    return 1e3 * median(seconds)


def time_xla(function: Any, arrays: list[jax.Array]) -> float:
    return time_ms(lambda: [function(*arrays) for _ in range(QUEUED)], jax.block_until_ready) / QUEUED


def run_rewrite(rewrite: str, text: str, arrays: list[jax.Array], expected: list[jax.Array]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        for i, array in enumerate(arrays):
            np.save(Path(folder, f"arg{i}.npy"), np.asarray(array))

        def call(*words: str) -> str:
            command = [rewrite, *words, "--device", DEVICE, "--args", folder, "-"]
            return subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout

        report = json.loads(call("bench", "--json"))
        call("run", "--results", folder)
        errors = []
        for i, want in enumerate(expected):
            got = jax.numpy.asarray(np.load(Path(folder, f"result{i}.npy")).view(want.dtype), "float32")
            wide = want.astype("float32")
            errors.append(float(jax.numpy.linalg.norm(got - wide) / jax.numpy.linalg.norm(wide)))
    return Run(report["run_ms"], report["scratch_bytes"] / 1e6, float(np.max(errors)))
