"""A NaN that decides a finite result is an origin, and one that is tested for, or dropped, is none."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from jax.sharding import PartitionSpec as P

from graphtool.renderers.reports.values import values_text
from graphtool.run.values import loops
from tests.helpers.values import checked_run, found, marked

X = np.array([2.5, -3.0, 4.0, 1.5], np.float32)


def written_if(flag):
    ref = jax.new_ref(jnp.zeros(2))
    lax.cond(flag, lambda: jax.ref.set(ref, 0, 1.0), lambda: None)
    return ref[...]


def through_a_ref(flags, index):
    ref = jax.new_ref(jnp.zeros(5, bool))
    ref[1:] = flags
    return ref[index]


def on_devices(y):
    mesh = jax.make_mesh((4,), ("i",), (jax.sharding.AxisType.Auto,))
    return jax.shard_map(lambda a: lax.psum(a > 0, "i"), mesh=mesh, in_specs=P("i"), out_specs=P())(y)


def pooled(y):
    return lax.reduce_window(y, -np.inf, lax.max, (2,), (2,), "VALID")


# Each is given the logarithm of X, whose element 1 is a NaN.
DECIDED = {
    "argmax": jnp.argmax,
    "argmin": jnp.argmin,
    "comparison": lambda y: (y > 1).sum(),
    "equality": lambda y: y == 1,
    "where": lambda y: jnp.where(y > 0, y, 0),
    "integer": lambda y: y.astype(int),
    "boolean": lambda y: y.astype(bool),
    "signbit": jnp.signbit,
    "sort": lambda y: jnp.sort(y)[0],
    "reduce": lambda y: lax.reduce(y, 0.0, lambda a, b: jnp.where(b > a, b, jnp.nan_to_num(a)), (0,)),
    "argsort": jnp.argsort,
    "top_k": lambda y: lax.top_k(y, 2)[1],
    "searchsorted": lambda y: jnp.searchsorted(jnp.arange(4.0), y),
    "nonzero": lambda y: jnp.nonzero(y, size=4)[0],
    "histogram": lambda y: jnp.histogram(y, jnp.arange(4.0))[0],
    "categorical": lambda y: jax.random.categorical(jax.random.key(0), y),
    "bernoulli": lambda y: jax.random.bernoulli(jax.random.key(0), y),
    "index": lambda y: jnp.arange(9.0)[y.astype(int)],
    "slice": lambda y: lax.dynamic_slice(jnp.arange(9.0), (y[1].astype(int),), (2,)),
    "scatter": lambda y: jnp.zeros(4).at[y.astype(int)].add(1),
    "one_hot": lambda y: jax.nn.one_hot(jnp.argmax(y), 4) @ jnp.arange(4.0),
    "cond": lambda y: lax.cond(y[1] > 0, lambda: 1.0, lambda: 2.0),
    "cond that writes": lambda y: written_if(y[1] > 0),
    "while": lambda y: lax.while_loop(lambda i: i < y[1], lambda i: i + 1, 0),
    "scan": lambda y: lax.scan(lambda c, each: (c + (each > 0), None), 0, y)[0],
    "ref": lambda y: through_a_ref(y > 0, 2),
    "devices": on_devices,
    "gradient of relu": jax.grad(lambda y: jax.nn.relu(y).sum()),
    "gradient of a pool": jax.grad(lambda y: pooled(y).sum()),
    "a mask made of it": lambda y: jax.nn.softmax(jnp.where(y > 0, 1.0, -jnp.inf)),
    "a seed": lambda y: jax.random.uniform(jax.random.key(jnp.argmax(y))),
}
HARMLESS = {
    "tests": lambda y: (jnp.isnan(y), jnp.isfinite(y), jnp.isinf(y), jnp.isneginf(y), y != y, y == y, abs(y) < np.inf),
    "a test of two slices": lambda y: y[1] != y[1],
    "nan_to_num": lambda y: jnp.argmax(jnp.nan_to_num(y)),
    "reductions": lambda y: (jnp.nanmean(y), jnp.nanstd(y), jnp.nanargmax(y), jnp.nanmin(y), jnp.nancumsum(y)),
    "quantiles": lambda y: (jnp.nanmedian(y), jnp.nanpercentile(y, 30)),
    "fmax": lambda y: (jnp.fmax(y, 0), jnp.fmin(0, y)),
    "equal_nan": lambda y: (jnp.allclose(y, y + 0, equal_nan=True), jnp.array_equal(y, y + 0, equal_nan=True)),
    "and": lambda y: (jnp.isfinite(y) & (y > 0), jnp.isnan(y) | (y > 0)),
    "any": lambda y: ((y > 1).any(), (y > 1).all()),
    "slice": lambda y: (y > 1)[2:],
    "where": lambda y: jnp.where(X > 0, y.astype(int), 0),
    "product": lambda y: ((y > 1) * (X > 0), (y > 1).astype(float) @ (X > 0).astype(float)),
    "another row": lambda y: (jnp.argmax(y.reshape(2, 2), 1)[1], jnp.sort(y.reshape(2, 2))[1]),
    "index": lambda y: jnp.arange(9.0)[y.astype(int)][2:],
    "another query": lambda y: jnp.searchsorted(jnp.arange(4.0), y)[2:],
    "weight of 0": lambda y: jnp.zeros(4).at[y.astype(int)].add(X > 0),
    "ref": lambda y: through_a_ref(y > 0, 1),
    "another example": lambda y: jax.vmap(lambda a: lax.while_loop(lambda i: i < a, lambda i: i + 1, 0))(y)[2],
    "guarded cond": lambda y: lax.cond(jnp.isfinite(y).all(), jnp.argmax, lambda _: -1, y),
    "masked gradient": jax.grad(lambda y: jnp.where(X > 0, jax.nn.relu(y) + jnp.maximum(y, 0), 0).sum()),
    "a mask's infinity": lambda y: [
        each(jnp.where(X > 0, y, -jnp.inf)) for each in (jnp.argmax, jnp.argsort, jnp.sign)
    ],
}


def run_on_the_logarithm(use):
    return checked_run(lambda x: use(jnp.log(x)), X)


@pytest.mark.parametrize("name", DECIDED)
def test_a_nan_that_decides(name):
    (origin,) = run_on_the_logarithm(DECIDED[name]).origins
    assert (origin.spot.op, origin.operands, origin.decided) == ("log", (-3.0,), ("result",))


@pytest.mark.parametrize("name", HARMLESS)
def test_good_code(name):
    assert run_on_the_logarithm(HARMLESS[name]).origins == ()


def test_an_infinity_decides_only_a_cast_to_an_integer():
    assert not checked_run(lambda x: (jnp.exp(x * 30) > 1, jnp.exp(x * 30).astype(bool)), X).origins
    run = checked_run(lambda x: jnp.exp(x * 30).astype(int), X)
    assert [(each.kind, each.spot.op, each.element) for each in run.origins] == [("inf", "exp", (2,))]
    assert "Finite, but decided by an infinity: 1 of 1 result" in values_text(run)


@pytest.mark.slow
def test_the_samplers_of_jax_raise_no_alarm():
    def function(rate):
        key = jax.random.key(0)
        return jax.random.poisson(key, rate, (200, 4)), jax.random.binomial(key, 40, rate / 50, (200, 4))

    run = checked_run(function, abs(X) * 5)
    assert any(each.nan for each in run.lines.values()) and not run.origins


@pytest.mark.slow
def test_optax_deals_with_nans_on_purpose():
    def loss(p):
        return jnp.sum(p * p - jnp.log(p))

    def function(x):
        search, params = optax.lbfgs(), abs(x) / 10 + 0.6
        value, gradient = jax.value_and_grad(loss)(params)
        step, _ = search.update(gradient, search.init(params), params, value=value, grad=gradient, value_fn=loss)
        guarded = optax.apply_if_finite(optax.chain(optax.clip_by_global_norm(1), optax.adam(0.1)), 3)
        return step, guarded.update(jnp.log(x), guarded.init(x))[0]

    assert not checked_run(function, X).origins


def test_a_nan_that_one_call_of_jax_both_makes_and_compares():
    # Its bound is inf × 0.
    assert not checked_run(lambda x: jnp.isclose(x, x * 0, rtol=np.finfo("f4").max * (x + 9)), X).origins
    assert checked_run(lambda x: jnp.isclose(jnp.log(x), x), X).origins


def test_the_element_is_one_that_decides():
    (origin,) = checked_run(lambda x: (jnp.log(x) > 0)[700], -np.arange(1, 1001, dtype=np.float32)).origins
    assert (origin.element, origin.operands, origin.decides.op) == ((700,), (-701.0,), "gt")


def counted_late(x):
    return lax.fori_loop(0, 60, lambda i, c: c + (jnp.sqrt(40.5 - i) > 1), 0)  # nan sqrt [41]


def read_late(x):
    flags = jnp.log(50.5 - jnp.arange(52.0)) > 0  # nan log
    return lax.fori_loop(0, 52, lambda i, c: c + flags[i], 0)


@pytest.mark.parametrize("function", [counted_late, read_late])
def test_in_a_loop_that_is_compiled(function, monkeypatch):
    monkeypatch.setattr(loops, "PATIENCE", 3)
    assert found(checked_run(function, X)) == marked(function)


# Each is run by NumPy too.
MOVES = [
    lambda np, a, i: a.T,
    lambda np, a, i: np.where(np.arange(4) == i, 1, a),
    lambda np, a, i: a * (np.arange(4)[:, None] != i),
    lambda np, a, i: a[np.array([i, 0, 1, 1])],
    lambda np, a, i: np.cumsum(a, i % 2),
    lambda np, a, i: np.concatenate([a[1:], a[:1] + 1]),
    lambda np, a, i: a @ np.diag(np.arange(4) != i).astype(a.dtype).sum(0, keepdims=True).T + np.zeros(4, a.dtype),
]


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 15), st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 3)), min_size=1, max_size=5))
def test_a_decision_is_an_origin_if_its_other_outcome_would_change_the_result(place, moves):
    def moved(library, flags):
        array = flags.astype(np.int32)
        for move, index in moves:
            array = move(library, array, index)
        return array[1:, :2]

    is_spoilt = np.arange(16).reshape(4, 4) == place
    matters = not np.array_equal(moved(np, ~is_spoilt), moved(np, np.ones((4, 4), bool)))
    run = checked_run(lambda x: moved(jnp, jnp.sqrt(x) > 0), np.where(is_spoilt, -1, 1).astype(np.float32))
    assert [each.element for each in run.origins] == ([divmod(place, 4)] if matters else [])
