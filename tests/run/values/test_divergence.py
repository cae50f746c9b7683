"""`--against`. A comment marks the line at which a function and its other version part."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from graphtool.run.values.held import RunValue
from graphtool.run.values.samples import difference, whole_of
from tests.helpers.values import needs_fused_multiply_add, session_of

X = np.linspace(0.1, 0.9, 32, dtype=np.float32).reshape(4, 8)


def compared(one, other, dtype=np.float32):
    _, recording = session_of(one, X).record()
    return session_of(other, jax.ShapeDtypeStruct(X.shape, dtype)).compare("other", recording)


def marked_line(function):
    lines, start = inspect.getsourcelines(function)
    return start + next(number for number, line in enumerate(lines) if line.endswith("# parts\n"))


def test_rounding_is_no_parting():
    def function(x):
        return jax.nn.softmax(jnp.tanh(x @ x.T))

    comparison = compared(function, function, jnp.bfloat16)
    exact, rough = function(X), function(jnp.asarray(X, jnp.bfloat16)).astype(np.float32)
    assert not comparison.results and comparison.parting is None
    assert comparison.largest == pytest.approx(np.linalg.norm(exact - rough) / np.linalg.norm(exact), rel=0.02)


def test_a_difference_that_dies_out_takes_no_blame():
    def function(x):
        weights = jax.nn.softmax(jnp.where(x > 0.15, x, jnp.finfo(x.dtype).min))
        shifted = weights + 900
        return jnp.sin(shifted - 900)  # parts

    parting = compared(function, function, jnp.float16).parting
    assert [(each.op, each.line.line) for each in parting.spots] == [("sub", marked_line(function))] * 2


def test_the_trip():
    def function(x):
        return lax.fori_loop(0, 400, lambda _, total: total + 1, x[0, 0] * 0)

    # bf16 counts up to 256, and 268 is the first number that is more than 4.4% away.
    assert compared(function, function, jnp.bfloat16).parting.spots[0].trips == (267,)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_cast_that_only_one_has(is_first):
    def wide(x):
        return jnp.sqrt(x * 1e-9)

    def narrow(x):
        small = (x * 1e-9).astype(jnp.float16)  # parts
        return jnp.sqrt(small)

    spots = (compared(narrow, wide) if is_first else compared(wide, narrow)).parting.spots
    assert spots[not is_first].line.line == marked_line(narrow) and spots[is_first] is None


def test_two_functions_are_matched_by_their_ops():
    def one(x):
        y = jnp.exp(x) + 1
        return jnp.cos(y * 2)

    def other(x):
        y = jnp.exp(x.reshape(-1).reshape(x.shape)) + 1
        y = y * 3  # parts
        return jnp.cos(y)

    assert compared(one, other).parting.spots[1].line.line == marked_line(other)


def crossed(x, y):
    return jnp.where(x * x - y * y != 0, 1.0, 0.0).sum()


def with_a_jit_inside(x, y):
    return jax.jit(crossed)(x, y) + 0


@needs_fused_multiply_add
@pytest.mark.parametrize("other", [jax.jit(crossed), with_a_jit_inside])
def test_each_is_also_run_as_it_would_be_called(other):
    x = jnp.asarray(X)
    comparison = session_of(other, X, X).compare("other", session_of(crossed, X, X).record()[1])
    assert comparison.results["result"].values == (crossed(x, x), other(x, x)) and comparison.way == "as called"
    assert not session_of(other, X, X).compare("other", session_of(other, X, X).record()[1]).results


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_one_element_of_millions(dtype):
    def one(x):
        large = (jnp.arange(1_500_000) % 100 + 100).astype(dtype) + x.sum().astype(dtype)
        return large.at[1_234_567].add(0) * 2

    def other(x):
        large = (jnp.arange(1_500_000) % 100 + 100).astype(dtype) + x.sum().astype(dtype)
        large = large.at[1_234_567].add(5)  # parts
        return large * 2

    comparison = compared(one, other)
    assert comparison.results["result"].element == (1_234_567,)
    assert comparison.parting.spots[1].line.line == marked_line(other)


def test_a_huge_element_hides_no_other():
    def filled(scale):
        return lambda x: jnp.where(x > 0.8, -1e9, x * scale)

    assert compared(filled(1), filled(1.01)).results


def test_the_worst_rounding_of_many_elements_is_no_parting():
    generator = np.random.default_rng(0)
    exact = np.exp(2 * generator.normal(size=100_000))
    rounded = exact * (1 + 0.015 * generator.normal(size=exact.size))
    assert not difference(whole_of(RunValue(exact)), whole_of(RunValue(rounded)), 0.044).is_apart
    rounded[exact.argsort()[-5000]] *= 9
    assert difference(whole_of(RunValue(exact)), whole_of(RunValue(rounded)), 0.044).is_apart
