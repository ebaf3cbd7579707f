#!/usr/bin/env python3
"""Times `rewrite bench`, XLA and PyTorch on one NVIDIA GPU:  bench/peers.py REWRITE [WORKLOAD...]

The output is a table of docs/performance.md. PyTorch's time is the least of eager mode with cuDNN's attention, eager
mode with FlashAttention and torch.compile, each as it is and as a CUDA graph. The error is the relative L2 distance of
our worst result from XLA's. It needs PyTorch, and JAX with its CUDA plugin.
"""

import importlib
import sys
from statistics import geometric_mean
from typing import Any

import jax
from measure import run_rewrite, time_ms, time_xla
from workloads import WORKLOADS, Input, Workload, jax_layers, torch_layers

torch: Any = importlib.import_module("torch")
backends: Any = importlib.import_module("torch.nn.attention")


def random_array(seed: int, wanted: Input) -> jax.Array:
    if wanted.dtype == "int32":
        return jax.random.randint(jax.random.key(seed), wanted.shape, 0, int(wanted.spread))
    return (wanted.spread * jax.random.normal(jax.random.key(seed), wanted.shape)).astype(wanted.dtype)


def as_jax_function(work: Workload) -> Any:
    def formula(*arrays: jax.Array) -> Any:
        return work.formula(jax_layers(), iter(arrays))

    floats = [i for i, each in enumerate(work.inputs) if each.dtype != "int32"]
    return jax.jit(jax.grad(formula, floats) if work.trains else formula, keep_unused=True)


def time_torch(work: Workload, arrays: list[jax.Array]) -> float:
    tensors = [torch.from_dlpack(x).clone() for x in arrays]
    trained = [x.requires_grad_() for x in tensors if work.trains and x.is_floating_point()]
    layers, stream, times = torch_layers(torch), torch.cuda.Stream(), []

    def formula(*inputs: Any) -> Any:
        return work.formula(layers, iter(inputs))

    def wait(_: object) -> None:
        torch.cuda.synchronize()

    cudnn, flash = backends.SDPBackend.CUDNN_ATTENTION, backends.SDPBackend.FLASH_ATTENTION
    torch.compiler.reset()
    for function, preferred in (formula, cudnn), (formula, flash), (torch.compile(formula), cudnn):

        def step(function: Any = function) -> object:
            return torch.autograd.grad(function(*tensors), trained) if work.trains else function(*tensors)

        wait(None)
        try:
            with backends.sdpa_kernel([preferred, flash], set_priority=True):
                with torch.cuda.stream(stream):
                    times.append(time_ms(step, wait))
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, stream=stream):
                    step()
                times.append(time_ms(graph.replay, wait))
        except RuntimeError as error:
            print(f"One of PyTorch's ways fails: {str(error)[:100]}", file=sys.stderr)
    return min(times)


def compare(rewrite: str, name: str) -> float:
    work = WORKLOADS[name]
    arrays = [random_array(i, each) for i, each in enumerate(work.inputs)]
    function = as_jax_function(work)
    xla = time_xla(function, arrays)
    pytorch = time_torch(work, arrays)
    torch.cuda.empty_cache()
    # For a platform that JAX does not know, it writes no calls of a vendor's library.
    text = function.trace(*arrays).lower(lowering_platforms=("other",)).as_text(dialect="hlo")
    ours = run_rewrite(rewrite, text, arrays, jax.tree.leaves(function(*arrays)))
    ratio = min(xla, pytorch) / ours.ms
    print(
        f"| {name} | {ours.ms:.3f} | {xla:.3f} | {pytorch:.3f} | {ratio:.2f} | {ours.error:.4f} |", flush=True
    )
    return ratio


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(WORKLOADS):
        sys.exit(f"{__doc__}\nThe workloads are {', '.join(WORKLOADS)}.")
    torch.backends.cuda.matmul.allow_tf32 = True  # as XLA does
    print(f"{torch.cuda.get_device_name()}, JAX {jax.__version__}, PyTorch {torch.__version__}\n")
    print("| Workload | Run, ms | XLA | PyTorch | Ratio to the best | Error |\n|---|--:|--:|--:|--:|--:|")
    ratios = [compare(sys.argv[1], name) for name in sys.argv[2:] or WORKLOADS]
    print(f"| Geometric mean | | | | {geometric_mean(ratios):.2f} | |")


if __name__ == "__main__":
    main()
