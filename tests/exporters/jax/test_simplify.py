"""The simplified graph has fewer ops, and gives the same values, gradients and effects."""

import types

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import graphtool
from tests.helpers.flax import nnx
from tests.helpers.support import STAGES, f32, nodes, op_counts, traced
from tests.programs import zoo


def example(argument):
    if jnp.issubdtype(argument.dtype, jax.dtypes.prng_key):
        return jax.random.key(1)
    return jnp.asarray(np.random.default_rng(0).uniform(1, 3, argument.shape), argument.dtype)


@pytest.mark.parametrize("name", sorted(set(zoo.PROGRAMS) - {"refs", "callbacks"}))
def test_values_are_the_same(name):
    function, arguments = zoo.PROGRAMS[name]
    given = list(map(example, arguments))
    got, wanted = graphtool.trace_graph(function)(*given), jax.jit(function)(*given)
    jax.tree.map(
        lambda one, other: np.testing.assert_allclose(np.array(one, complex), np.array(other, complex), rtol=1e-5),
        got,
        wanted,
    )
    assert not op_counts(traced(function, *arguments, simplify=True))["jit"]


def wasteful(x):
    jnp.cosh(x)

    def step(carry, _):
        jnp.sinh(carry)
        with jax.named_scope("inner"):
            return jax.jit(lambda v: jnp.std(v) * np.arange(3.0))(carry), None

    jax.debug.print("kept")
    x = lax.while_loop(lambda v: v[0] < 1, lambda v: (jnp.tan(v), jnp.clip(v, 1, 2))[1], x)
    return lax.scan(step, jax.nn.relu(x), None, 2)[0]


def test_wrappers_and_dead_code_go_at_every_depth():
    before, after = (op_counts(traced(wasteful, f32(3), simplify=each)) for each in (False, True))
    assert {"jit", "cosh", "sinh", "tan"} == before.keys() - after.keys()
    np.testing.assert_allclose(graphtool.trace_graph(wasteful)(jnp.arange(3.0)), wasteful(jnp.arange(3.0)))


def test_inlined_ops_keep_their_line_and_scope():
    (root,) = nodes(traced(wasteful, f32(3), simplify=True), "sqrt")
    assert (root.origin.scope, root.origin.source[0].line) == (("inner",), wasteful.__code__.co_firstlineno + 6)


@pytest.mark.parametrize("stage", STAGES[1:3])
def test_later_stages_are_of_the_simplified_graph(stage):
    before, after = (op_counts(traced(jax.jit(jnp.std), f32(3), stage=stage, simplify=each)) for each in (False, True))
    assert before["call"] + before["func.call"] > 0 == after["call"] + after["func.call"]


def test_a_jit_that_places_its_result_stays():
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "d"), jax.P("d"))
    assert op_counts(traced(lambda x: jax.jit(jnp.sin, out_shardings=sharding)(x), f32(8), simplify=True))["jit"] == 1


def test_custom_derivatives_stay():
    assert jax.grad(graphtool.trace_graph(jax.nn.relu))(0.0) == 0
    assert jax.grad(graphtool.trace_graph(lambda x: 5 * zoo.clipped(x)))(1.0) == 1


def test_refs_change_on_every_call():
    a, b = jax.new_ref(1.0), jax.new_ref(2.0)

    @jax.jit
    def add_to(ref, amount):
        ref[...] += amount

    def update(x, y):
        a[...] = y * b[...]
        add_to(b, x * a[...])
        return a[...] + b[...]

    as_graph = graphtool.trace_graph(update)
    assert [as_graph(1.0, 2.0), as_graph(1.0, 2.0)] == [10, 30]


def test_it_traces_once_for_each_signature():
    seen = []
    as_graph = graphtool.trace_graph(lambda x, scale=1: seen.append(x.shape) or x * scale)
    assert [as_graph(jnp.ones(size), scale=scale).sum() for size, scale in [(2, 1), (2, 3), (3, 1), (2, 4)]] == [
        2,
        6,
        3,
        8,
    ]
    assert seen == [(2,), (3,)]


def test_arguments_and_results_need_not_be_arrays():
    def regroup(x, rows, how, scale=1.0):
        return {"how": how, "rows": rows, "value": getattr(x.reshape(rows, -1), how)(1) * scale}

    as_graph, x = graphtool.trace_graph(regroup), jnp.arange(6.0)
    for call in [(x, 2, "sum"), (x, 3, "max", 2.0), (x, 2, "sum", 0.5)]:
        np.testing.assert_equal(jax.device_get(as_graph(*call)), jax.device_get(regroup(*call)))
    model = eqx.nn.MLP(6, 2, 4, 1, key=jax.random.key(0))
    np.testing.assert_allclose(graphtool.trace_graph(lambda m, v: m(v))(model, x), model(x), rtol=1e-5)


def test_an_argument_changed_in_place_is_refused():
    norm = nnx.BatchNorm(3, rngs=nnx.Rngs(0))
    with pytest.raises(graphtool.GraphtoolError, match="in place"):
        graphtool.trace_graph(lambda layer, x: layer(x))(norm, jnp.ones((2, 3)))


def test_a_changed_object_is_traced_again_and_a_flag_stays_one():
    settings = types.SimpleNamespace(scale=[2.0])
    as_graph = graphtool.trace_graph(lambda given, x: x * given.scale[0])
    first, settings.scale[0] = as_graph(settings, 1.0), 5.0
    assert (first, as_graph(settings, 1.0)) == (2, 5)
    assert graphtool.trace_graph(lambda x, flag: x + (flag is True))(jnp.ones(()), True) == 2


def test_a_result_that_hides_arrays_is_refused():
    with pytest.raises(graphtool.GraphtoolError, match="cannot see"):
        graphtool.trace_graph(lambda x: types.SimpleNamespace(y=x + 1))(jnp.ones(2))
