#!/usr/bin/env python3
"""How fast rewriting is: rewriting.py REWRITE MODULE...

Sets the whole `rewrite -r rules/rocm` process against XLA's parse and print alone, through jaxlib,
and then times a tiny module and two long chains. Each figure is the least of several runs.
MODULE may end in .xz.
"""

import importlib
import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

RUNS = 7


def least_seconds(work: Callable[[], object], runs: int = RUNS) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def rewrite(program: str, module: Path) -> int:
    """Returns the peak memory, in bytes."""
    with subprocess.Popen([program, "-r", "rules/rocm", module], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{program} failed on {module}")
    return usage.ru_maxrss * 1024


def write_chain(path: Path, length: int) -> None:
    steps = ("add(v{}, x)", "sine(v{})", "multiply(v{}, x)", "negate(v{})")
    with path.open("w") as out:
        out.write("ENTRY e {\n x = f32[128]{0} parameter(0)\n v0 = f32[128]{0} abs(x)\n")
        out.writelines(f" v{i + 1} = f32[128]{{0}} {steps[i % 4].format(i)}\n" for i in range(length))
        out.write("}\n")


def time_chains(program: str, scratch: Path) -> None:
    for length in (10, 100_000, 1_000_000):
        write_chain(scratch, length)
        seconds = least_seconds(partial(rewrite, program, scratch))
        print(f"chain of {length:<28,}{seconds * 1e3:9.1f} ms {rewrite(program, scratch) / 1e6:6.0f} MB")


def compare_with_xla(program: str, modules: list[Path], scratch: Path) -> None:
    xla = importlib.import_module("jaxlib._hlo")

    def parse_and_print(text: str) -> object:
        return xla.hlo_module_from_text(text).to_string()

    ratios = []
    for module in modules:
        data = lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()
        scratch.write_bytes(data)
        ours = least_seconds(partial(rewrite, program, scratch))
        theirs = least_seconds(partial(parse_and_print, data.decode()))
        ratios.append(theirs / ours)
        name = module.name.split(".hlo")[0]
        print(f"{name:37}{ours * 1e3:9.1f} ms   XLA {theirs * 1e3:7.1f} ms {ratios[-1]:6.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "module.hlo")
        time_chains(sys.argv[1], scratch)  # first, since a child's peak memory starts from its parent's
        compare_with_xla(sys.argv[1], [Path(name) for name in sys.argv[2:]], scratch)


if __name__ == "__main__":
    main()
