import math
import threading
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.layout import Format, Layout

import hlo_rewrite

X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(3, 4)
LARGE = np.arange(20000, dtype=np.float32)
Pair = namedtuple("Pair", "left right")


def assert_same(got, want):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert jax.typeof(ours) == jax.typeof(theirs)
        if jnp.issubdtype(ours.dtype, jax.dtypes.prng_key):
            np.testing.assert_array_equal(jax.random.key_data(ours), jax.random.key_data(theirs))
        elif ours.dtype in (np.float32, np.complex64):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
        elif ours.dtype != jax.dtypes.float0:
            assert np.asarray(ours).tolist() == np.asarray(theirs).tolist()


CASES = {
    "pytrees": (lambda t: {"b": Pair(t["p"].right, None), "a": [t["x"] @ t["x"].T]}, {"x": X, "p": Pair(1, X)}),
    "weak types": (lambda a, b, c, h: (a * 2, b + 1, ~c, h * a, 3.0), 1.5, 2, True, X.astype(jnp.bfloat16)),
    "wide numpy": (lambda a, b: a.sum() + b, X.astype(np.float64).T, np.int64(3)),
    "constants": (lambda x: (x + X, (x[0, 0] * LARGE)[::999], jnp.asarray(LARGE)), X),
    "keys": (lambda k, raw: (jax.random.split(k), jax.random.normal(raw, (5,))), jax.random.key(1),
             jax.random.PRNGKey(2)),
    "no arguments": (lambda: jnp.arange(5),),
    "no results": (lambda x: None, X),
    "unused and repeated": (lambda a, b, c: (c, c, c + 1, c + 1, c + 2), X, 1, X + 1),
    "empty": (lambda x: (x + 1, x.sum()), np.zeros((0, 3), np.float32)),
    "narrow": (lambda *xs: [x[::-1] for x in xs],
               *(X.astype(t) for t in (jnp.int4, jnp.float4_e2m1fn, jnp.float8_e4m3fn, jnp.float16))),
    "sorting": (lambda x: (jnp.sort(-x), jax.lax.top_k(x, 2)), X),
    "complex": (lambda x: jnp.fft.fft(x * 1j), X),
    "control": (lambda x: jax.lax.scan(lambda c, r: (jax.lax.cond(r[0] > 0, jnp.add, jnp.subtract, c, r), c),
                                       x[0], x), X),
    "linear algebra": (lambda x: jnp.linalg.cholesky(x @ x.T + jnp.eye(3)), X),
    "integer tangents": (jax.grad(lambda x, n: (x * n).sum(), (0, 1), allow_int=True), X, 3),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_matches_jax(name):
    f, *arguments = CASES[name]
    assert_same(hlo_rewrite.jit(f)(*arguments), jax.jit(f)(*arguments))


def test_64_bits():
    f = hlo_rewrite.jit(lambda x: x + 1)
    assert f(np.float64(1e-12)) == 1
    with jax.enable_x64():
        assert float(f(np.float64(1e-12))) == 1 + 1e-12


@pytest.mark.parametrize("static", [{"static_argnums": 1}, {"static_argnames": "how"}])
def test_static_and_keyword_arguments(static):
    @hlo_rewrite.jit(**static)
    def reduce(x, how, *, b=0.0, a=1.0):
        """Reduces."""
        return getattr(x, how)() * a + b

    assert (reduce.__name__, reduce.__doc__) == ("reduce", "Reduces.")
    assert reduce(X, "max") == 2
    assert reduce(b=5.0, how="min", a=2.0, x=X) == 3
    with pytest.raises(ValueError, match="hashable"):
        reduce(X, [])


def test_disable_jit():
    with jax.disable_jit():
        assert hlo_rewrite.jit(lambda x: 1 if x > 0 else 2)(3.0) == 1


def test_one_program_for_each_shape():
    traced = []
    f = hlo_rewrite.jit(lambda x: (traced.append(x.shape), x * 2)[1])
    inputs = [X, X[:2], X + 1, jnp.asarray(X[:2] + 1)]
    assert_same([f(x) for x in inputs], [x * 2 for x in inputs])
    assert traced == [(3, 4), (2, 4)]


def test_with_donation_results_stay_on_the_plugin_and_mix_with_others():
    f = hlo_rewrite.jit(lambda x: x + 1, donate_argnums=0)
    first = f(jax.device_put(X, jax.devices()[0]))
    address = first.unsafe_buffer_pointer()
    second = f(first)
    assert second.device.platform == "rewrite" and second.unsafe_buffer_pointer() == address
    assert_same(second + jax.device_put(X, jax.devices()[0]), 2 * X + 2)


@pytest.mark.parametrize("kind", [np, jnp])
def test_large_constants_are_captured(kind):
    constant = kind.array(LARGE)
    f = hlo_rewrite.jit(lambda x: x + constant)
    first = f(1.0)
    if kind is np:
        constant[:] = 0
    else:
        jax.jit(jnp.negative, donate_argnums=0)(constant)
        assert constant.is_deleted()
    assert_same(f(1.0), first)


def test_arguments_and_results_can_be_donated_afterwards():
    x = jnp.array(LARGE)
    y = hlo_rewrite.jit(lambda x: x + 1)(x)
    total, difference = jax.jit(lambda a, b: (a + b, b - a), donate_argnums=(0, 1))(x, y)
    assert x.is_deleted() and y.is_deleted()
    assert_same((total, difference), (2 * LARGE + 1, np.ones_like(LARGE)))


def test_arrays_that_lie_otherwise():
    cpus = jax.devices("cpu")
    mesh = jax.sharding.Mesh(cpus, "a")
    f = hlo_rewrite.jit(lambda x: x + 1, device="host")
    for place in (
        cpus[1],
        Format(Layout((1, 0)), jax.sharding.SingleDeviceSharding(cpus[0])),
        jax.NamedSharding(mesh, jax.P(None, "a")),
    ):
        np.testing.assert_array_equal(f(jax.device_put(X, place)), X + 1)


@pytest.mark.parametrize("layers", [[], ["rules/rocm"]])
def test_rules(sine_rule, layers, monkeypatch):
    monkeypatch.chdir(sine_rule.parent)
    f = hlo_rewrite.jit(jnp.sin, rules=[*layers, sine_rule.name], device="host")
    monkeypatch.chdir("/")
    assert_same(f(X), np.cos(X))


def test_transformations_keep_the_rules(sine_rule):
    f = hlo_rewrite.jit(lambda x: jnp.cos(x).sum(), rules=[sine_rule])
    assert_same(jax.grad(f)(X), -np.cos(X))
    assert_same(jax.vmap(hlo_rewrite.jit(jnp.sin, rules=[sine_rule]), 1)(X), np.cos(X.T))


doubled_gradient = jax.custom_vjp(lambda x: x)
doubled_gradient.defvjp(lambda x: (x, None), lambda _, cotangent: (2 * cotangent,))


@pytest.mark.parametrize(
    "use",
    [
        lambda jit: jax.value_and_grad(jit(lambda x, n: ((x * x).sum() * n, n + 1)), has_aux=True)(X, 2),
        lambda jit: jax.hessian(jit(lambda x: jnp.tanh(x).prod()))(X[0]),
        lambda jit: jax.grad(lambda w: jit(lambda x: (x * w * w).sum())(X))(2.0),
        lambda jit: jit(lambda x: jax.grad(jit(lambda y: (y**3).sum()))(x) + 1)(X),
        lambda jit: jax.grad(jit(lambda x: doubled_gradient(x).sum()))(X),
        lambda jit: jax.vmap(jit(lambda x: x / jax.lax.psum(x, "i")), axis_name="i")(X + 2),
        lambda jit: jax.vmap(jit(lambda x, y: y + 1), (0, None), None)(X, 1.0),
        lambda jit: jit(lambda x: jax.lax.platform_dependent(x, tpu=jnp.sin, default=jnp.cos))(X),
        lambda jit: jnp.zeros_like(jax.eval_shape(jit(lambda x: x[0]), X)),
    ],
    ids=["auxiliary", "hessian", "closure", "nested", "vjp", "axis_name", "unmapped", "platform", "shape"],
)
def test_transformations(use):
    assert_same(use(hlo_rewrite.jit), use(jax.jit))


def test_debug_nans():
    with jax.debug_nans(), pytest.raises(FloatingPointError, match="log"):
        hlo_rewrite.jit(lambda x: jnp.log(x) + 1)(X)


def test_meshes():
    f = hlo_rewrite.jit(lambda x: jax.lax.with_sharding_constraint(x + 1, jax.P("a")))
    with jax.set_mesh(jax.sharding.Mesh(jax.devices("cpu")[:1], "a")):
        np.testing.assert_array_equal(f(jax.device_put(X, jax.P("a"))), X + 1)
    with (
        jax.set_mesh(jax.sharding.Mesh(jax.devices("cpu"), "a")),
        pytest.raises(hlo_rewrite.Error, match="mpirun"),
    ):
        f(X[:2])


def test_threads():
    shared = hlo_rewrite.jit(lambda x: x.sum())
    barrier = threading.Barrier(4)

    def work(n):
        own = hlo_rewrite.jit(lambda x: x * n)
        barrier.wait(30)
        return [int(shared(own(np.full(2 + n % 2, i)))) for i in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[(2 + n % 2) * n * i for i in range(20)] for n in range(4)]


def test_bad_options_are_refused_at_once(tmp_path):
    (tmp_path / "bad.rules").write_text("phase simplify\nrule bad { negate(%x) => %y }\n")
    with pytest.raises(hlo_rewrite.Error, match=r"bad.rules:2:\d+: error"):
        hlo_rewrite.jit(jnp.sin, rules=[tmp_path / "bad.rules"])
    with pytest.raises(ValueError, match="unknown device 'tpu'"):
        hlo_rewrite.jit(jnp.sin, device="tpu")
    with pytest.raises(ValueError, match="cannot run"):
        hlo_rewrite.jit(jnp.sin, rules=["rules/rocm"], device="cuda")
    with pytest.raises(TypeError, match="unexpected keyword argument 'in_shardings'"):
        hlo_rewrite.jit(jnp.sin, in_shardings=0)
    with pytest.raises(TypeError, match="callable"):
        hlo_rewrite.jit(3)


def test_refused_calls():
    f = hlo_rewrite.jit(lambda x: x + 1)
    deleted = jnp.ones(3)
    deleted.delete()
    with pytest.raises(RuntimeError, match="deleted"):
        f(deleted)
    with pytest.raises(TypeError, match="str"):
        f("text")
    with pytest.raises(hlo_rewrite.Error, match="outermost"):
        jax.jit(f)(X)
    with pytest.raises(hlo_rewrite.Error, match="unknown_kernel"):
        hlo_rewrite.jit(jax.ffi.ffi_call("unknown_kernel", X))(X)
    with pytest.raises(hlo_rewrite.Error, match="rocm"):
        hlo_rewrite.jit(jnp.sin, device="rocm")(X)
    assert_same(f(X), X + 1)


def test_deterministic_sums_are_in_order():
    values = np.random.default_rng(0).normal(size=50000).astype(np.float32)
    places = np.arange(values.size, dtype=np.int32) % 3
    want = np.zeros(3, np.float32)
    np.add.at(want, places, values)
    f = hlo_rewrite.jit(lambda i, x: jnp.zeros(3, x.dtype).at[i].add(x), deterministic=True)
    np.testing.assert_array_equal(f(places, values), want)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
def test_narrow_erfc_is_short_and_accurate(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    text = jax.jit(jax.lax.erfc).lower(x).as_text(dialect="hlo")
    assert "divide(" in text and "divide(" not in hlo_rewrite.rewrite(text, "rules/cuda")
    got = np.asarray(hlo_rewrite.jit(jax.lax.erfc)(x)).astype(np.float64)
    want = np.array([math.erfc(value) for value in x.astype(np.float32).tolist()])
    info = jnp.finfo(dtype)
    unit = 2.0 ** (np.floor(np.log2(np.fmax(want, float(info.smallest_normal)))) - info.nmant)
    assert np.array_equal(np.isnan(got), np.isnan(want))
    assert np.nanmax(np.abs(got - want) / unit) <= 0.7
