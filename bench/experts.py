#!/usr/bin/env python3
"""Times a training step of a mixture of experts beside XLA:  bench/experts.py REWRITE [SHAPE...]

A shape is TOKENS,WIDTH,HIDDEN,EXPERTS,CHOSEN. Each token goes to its best experts, which are gated MLPs in bf16 and
run as `jax.lax.ragged_dot`. The results are the loss and its gradients. The output is a table of docs/performance.md.
"""

import math
import sys
from functools import partial

import jax
import jax.numpy as jnp
from measure import run_rewrite, time_xla

SHAPES = ["4096,1024,4096,8,2", "8192,2048,1024,16,2", "2048,2048,768,64,8"]


def loss(
    chosen: int, x: jax.Array, router: jax.Array, gate: jax.Array, up: jax.Array, down: jax.Array
) -> jax.Array:
    # In less precision, rounding would send some tokens to other experts.
    scores, experts = jax.lax.top_k(jnp.dot(x.astype("float32"), router, precision="highest"), chosen)
    order = jnp.argsort(experts.ravel())
    sizes = jnp.bincount(experts.ravel(), length=len(gate))
    rows = x[order // chosen]
    hidden = jax.nn.silu(jax.lax.ragged_dot(rows, gate, sizes)) * jax.lax.ragged_dot(rows, up, sizes)
    outputs = jax.lax.ragged_dot(hidden, down, sizes)[jnp.argsort(order)].reshape(len(x), chosen, -1)
    y = (outputs * jax.nn.softmax(scores)[..., None]).sum(1)
    return jnp.square(y - x).sum(-1).mean()


def compare(rewrite: str, shape: str) -> None:
    tokens, width, hidden, experts, chosen = map(int, shape.split(","))
    keys = iter(jax.random.split(jax.random.key(0), 5))

    def matrix(*dims: int) -> jax.Array:
        return jax.random.normal(next(keys), dims) / math.sqrt(dims[-2])

    x = jax.random.normal(next(keys), (tokens, width), "bfloat16")
    weights = matrix(experts, width, hidden), matrix(experts, width, hidden), matrix(experts, hidden, width)
    arrays = [x, matrix(width, experts), *(w.astype("bfloat16") for w in weights)]
    step = jax.jit(jax.value_and_grad(partial(loss, chosen), range(len(arrays))))
    text = step.trace(*arrays).lower(lowering_platforms=("cuda",)).as_text(dialect="hlo")
    xla = time_xla(step, arrays)
    ours = run_rewrite(rewrite, text, arrays, jax.tree.leaves(step(*arrays)))
    print(
        f"| {tokens} | {width} | {hidden} | {chosen} of {experts} | {ours.ms:.3f} | {xla:.3f} | {xla / ours.ms:.2f} "
        f"| {ours.error:.4f} |",
        flush=True,
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}\n")
    print("| Tokens | Width | Hidden | Experts | Run, ms | XLA | Ratio | Error |\n|" + "--:|" * 8)
    for each in sys.argv[2:] or SHAPES:
        compare(sys.argv[1], each)
