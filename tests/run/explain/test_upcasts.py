"""Each program runs on a bf16 `w` and `x`, and an f32 `wide`. A comment marks the lines that must be reported."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from graphtool.run.explain.findings import judge
from graphtool.run.explain.observer import Observer
from graphtool.usercode.calling import calls_watched_by
from tests.helpers.support import f32, traced

NARROW = jax.ShapeDtypeStruct((4, 4), jnp.bfloat16)
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def numpy_scalar(w, x, wide):
    h = (x @ w) * np.sqrt(2)  # upcast
    h = jnp.tanh(h + x) @ w
    return (h * x) @ w


@program
def f32_array(w, x, wide):
    first = jnp.where(x > 0, x, wide) @ w  # upcast
    second = jnp.concatenate([x, wide]) @ w  # upcast
    return first, second, x @ wide  # upcast


@program
def convolution(w, x, wide):
    h = x + jnp.linspace(0, 1, 4)  # upcast
    return lax.conv(h[None], wide[None], (1,), "SAME")


@program
def around_a_loop(w, x, wide):
    def step(h, _):
        y = (h @ wide).astype(x.dtype)
        return jax.nn.relu(y / np.float32(3)), None  # upcast

    return lax.scan(step, wide, length=2)[0]


@program
def under_a_derivative(w, x, wide):
    def loss(w):
        h = jax.jit(lambda a: a * np.float32(2))(x @ w)  # upcast
        return (h @ w).sum()

    return jax.grad(loss)(w)


@program
def written_casts(w, x, wide):
    first = x.astype(jnp.float32) @ jnp.asarray(w, jnp.float32)
    second = jnp.float32(x).T @ w + lax.convert_element_type(x, jnp.float32) @ wide
    return first, second, (x.astype(jnp.float32) * w) @ wide, x.sum(0, dtype=jnp.float32) @ wide


@program
def narrowed_again(w, x, wide):
    normed = (x - x.mean(-1, keepdims=True)) / x.std() * 0.5
    return (normed * wide).astype(x.dtype) @ w, jax.nn.softmax(x) @ w, (x > wide).astype(x.dtype) @ w


@program
def no_matmul_after_it(w, x, wide):
    unused = (x * wide) @ w  # noqa: F841
    return jax.grad(lambda w: ((jnp.dot(x, w, preferred_element_type=jnp.float32) + x @ w - wide) ** 2).mean())(w)


def upcasts(function, *arguments):
    observer = Observer()
    jax.clear_caches()
    with calls_watched_by(observer):
        module = traced(function, *arguments)
    return [each for each in judge(observer.observation, module, ()).findings if each.kind == "upcast"]


@pytest.mark.parametrize("function", PROGRAMS)
def test_upcasts(function):
    lines, start = inspect.getsourcelines(function)
    marked = [start + number for number, line in enumerate(lines) if line.endswith("# upcast\n")]
    assert sorted(each.line for each in upcasts(function, NARROW, NARROW, f32(4, 4))) == marked


def test_what_is_said():
    (finding,) = upcasts(numpy_scalar, NARROW, NARROW, f32(4, 4))
    assert "constant 1.414" in finding.message and "1 more" in finding.message and "float(" in finding.remedy


@pytest.mark.parametrize(("dtype", "expected"), [(None, 1), (jnp.bfloat16, 0), (jnp.float32, 0)])
def test_a_flax_layer_promotes_unless_it_has_a_dtype(dtype, expected):
    linen = pytest.importorskip("flax.linen")
    layers = linen.Sequential([linen.Dense(4, dtype=dtype), linen.LayerNorm(dtype=dtype), linen.Dense(4, dtype=dtype)])
    found = upcasts(
        lambda params, x: layers.apply(params, x), jax.eval_shape(layers.init, jax.random.key(0), NARROW), NARROW
    )
    assert len(found) == expected and all("dtype=jnp.bfloat16" in each.remedy for each in found)
