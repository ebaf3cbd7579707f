#!/usr/bin/env python3
"""Runs causal attention and its gradient over long sequences:  bench/long_attention.py REWRITE [TOKENS...]

`rewrite` gets plain `jax.nn.dot_product_attention`, whose scores XLA could not store. So the error is measured against
XLA taking a few queries at a time, in f32. The output is a table of docs/performance.md.
"""

import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from measure import run_rewrite

HEADS, DEPTH, QUERIES = 2, 128, 256


def plain(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def in_pieces(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    @jax.checkpoint
    def piece(first: jax.Array) -> jax.Array:
        mask = first + jnp.arange(QUERIES)[:, None] >= jnp.arange(len(k))
        return jax.nn.dot_product_attention(jax.lax.dynamic_slice_in_dim(q, first, QUERIES), k, v, mask=mask)

    return jnp.reshape(jax.lax.map(piece, jnp.arange(0, len(q), QUERIES)), q.shape)


def with_gradient(attention: Callable[..., jax.Array]) -> Any:
    def step(q: jax.Array, k: jax.Array, v: jax.Array, cotangent: jax.Array) -> list[jax.Array]:
        y, pull_back = jax.vjp(attention, q, k, v)
        return [y, *pull_back(cotangent)]

    return jax.jit(step)


def measure(rewrite: str, tokens: int) -> None:
    arrays = [jax.random.normal(jax.random.key(i), (tokens, HEADS, DEPTH), "bfloat16") for i in range(4)]
    expected = [
        x.astype("bfloat16") for x in with_gradient(in_pieces)(*(x.astype("float32") for x in arrays))
    ]
    ours = run_rewrite(rewrite, with_gradient(plain).lower(*arrays).as_text(dialect="hlo"), arrays, expected)
    print(f"| {tokens} | {ours.ms:.2f} | {ours.scratch_mb:.0f} | {ours.error:.4f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}\n")
    print("| Tokens | Run, ms | Scratch, MB | Error |\n|" + "--:|" * 4)
    for each in sys.argv[2:] or ["32768", "65536", "131072"]:
        measure(sys.argv[1], int(each))
