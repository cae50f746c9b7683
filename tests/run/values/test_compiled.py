"""The compiled run: what only `jax.jit` makes, effects that must happen once, and each op's settings."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

from graphtool.errors import GraphtoolError
from graphtool.renderers.reports.values import values_text
from graphtool.run.values import loops
from tests.helpers.values import checked_run, found, marked, needs_fused_multiply_add, session_of

X = np.linspace(0.1, 0.9, 64, dtype=np.float32)


def root(x, y):
    healthy = jnp.log(x) + jnp.where(x > 0.5, jnp.sqrt(x - 0.5), 0)
    spoilt = jnp.sqrt(x * x - y * y)  # nan compiled
    return jnp.log(spoilt + 1) / healthy


def printing(x, y):
    jax.debug.print("step {}", x[0], ordered=True)
    return root(x, y)


def in_a_loop(x, y):
    def step(total, rows):
        jax.debug.callback(lambda _: None, total)
        return total + jax.jit(root)(*rows), None

    return lax.scan(step, jnp.zeros(32), (x.reshape(2, 32), y.reshape(2, 32)))[0]


def after_a_callback(x, y):
    return root(io_callback(lambda a: a, x, x, ordered=True), y)


def in_a_ref(x, y):
    ref = jax.new_ref(x)
    ref[...] += root(x, y)
    return ref[...]


def on_devices(x, y):
    def body(x, y):
        jax.debug.print("{}", x[0])
        return lax.psum(root(x, y), "i")

    mesh = jax.make_mesh((2,), ("i",), (AxisType.Auto,))
    return jax.shard_map(body, mesh=mesh, in_specs=P("i"), out_specs=P())(x, y)


def on_an_abstract_mesh(x, y):
    mesh = jax.sharding.AbstractMesh((2,), ("i",), (AxisType.Auto,))
    return jax.shard_map(root, mesh=mesh, in_specs=P("i"), out_specs=P("i"))(x, y)


def donating(x, y):
    return jax.jit(root, donate_argnums=0)(x + 0, y)


def deciding(x, y):
    return jnp.argmax(root(x, y)[1:])


@needs_fused_multiply_add
@pytest.mark.parametrize(
    "function",
    [root, printing, in_a_loop, after_a_callback, in_a_ref, on_devices, on_an_abstract_mesh, donating, deciding],
)
def test_the_line_of_a_nan_that_only_compiling_makes(function):
    run = session_of(function, X, X).run()
    assert found(run) == marked(root) and run.origins[0].primitive == "sqrt"
    assert bool(run.origins[0].decided) == (function is deciding)
    assert "NaN only under jax.jit, from sqrt at " in values_text(run)


@needs_fused_multiply_add
def test_no_line_is_given_where_none_is_confirmed():
    def function(x, y):
        return (x * x - y * y) * 1e30 * 1e30 + jnp.sqrt(x)

    assert not np.isfinite(jax.jit(function)(X, X)).all()
    (origin,) = session_of(function, X, X).run().origins
    assert (origin.spot.op, origin.spot.line, origin.remedy) == ("compiled", None, "")


@needs_fused_multiply_add
def test_what_a_print_keeps_from_being_fused_stays_unfused():
    def function(x, y):
        squares = x * x, y * y
        jax.debug.callback(lambda *_: None, *squares)
        return jnp.sqrt(squares[0] - squares[1])

    assert bool(session_of(function, X, X).run().origins) == np.isnan(jax.jit(function)(X, X)).any()


@needs_fused_multiply_add
def test_a_callback_does_not_hide_a_nan_by_being_replayed():
    run = session_of(lambda x, y: io_callback(lambda a: a, x, root(x, y)), X, X).run()
    assert found(run) == marked(root) and "a guess" in run.notes[0]


@needs_fused_multiply_add
def test_a_failure_of_the_compiled_run_is_no_all_clear():
    def function(x, y):
        return jax.pure_callback(np.asarray_chkfinite, x, root(x, y))

    with pytest.raises(GraphtoolError, match=r"fails under jax\.jit"):
        session_of(function, X, X).run()


@pytest.mark.slow
@needs_fused_multiply_add
def test_effects_happen_once_and_refs_start_alike(capfd):
    calls, captured = [], jax.new_ref(np.float32(1.5))

    def write(a):
        calls.append(a)
        return np.float32(len(calls))

    def function(given, x, y):
        jax.debug.print("printed")
        counts = lax.map(lambda a: io_callback(write, a, a), x[:3])
        # A second run on the same refs would take the root of a negative number.
        given[...] -= 1
        captured[...] -= 1
        return jnp.sqrt(given[...] * captured[...] * (3 - counts)), root(x, y), jnp.log(-jnp.tile(x, 5))[300]

    given = jax.new_ref(np.float32(1.5))
    run, _ = session_of(function, given, X, X).record()
    assert [(each.spot.op, each.results) for each in run.origins] == [
        ("log", ("result[2]",)),
        ("compiled", ("result[1]",)),
    ]
    assert len(calls) == 3 and capfd.readouterr().out == "printed\n" and given[...] == captured[...] == 1.5


def old_bits(x):
    with jax.threefry_partitionable(False):
        noise = jax.random.normal(jax.random.key(0), x.shape)
    return x + noise + jax.random.normal(jax.random.key(0), x.shape)


def wide(x):
    with jax.enable_x64(True):
        return (x.astype("f8") * 1e300 / 1e300).astype("f4")


def wide_carry(x):
    with jax.enable_x64(True):
        return (lax.fori_loop(0, 9, lambda _, c: c * 1e30, x.astype("f8")) / 1e270).astype("f4")


@pytest.mark.parametrize("function", [pytest.param(old_bits, marks=pytest.mark.slow), wide, wide_carry])
def test_each_op_keeps_its_settings(function, monkeypatch):
    monkeypatch.setattr(loops, "PATIENCE", 3)
    assert not checked_run(function, X).origins
    assert not checked_run(lambda x: lax.scan(lambda c, _: (function(c), c), x, length=6), X).origins
