"""Each program runs on X. Its comments name every origin, and its results must be those of `jax.jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

from tests.helpers.values import checked_run, found, marked, session_of

X = np.array([2.5, -3.0, 4.0, 0.0], np.float32)
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


@program
def masked_in_every_way(x):
    y = jnp.log(x)
    kept = y[:1], y[jnp.array([0, 2])], jnp.where(x > 0, y, 0), lax.dynamic_slice(y, (2,), (1,))
    return kept, y.at[1::2].set(0), jnp.cumsum(y)[0], jnp.exp(y[3]), jnp.nan_to_num(y), jnp.var(x), jnp.median(x)


@program
def one_of_two_in_an_array(x):
    first = jnp.log(x - 3)
    second = jnp.sqrt(x)  # nan sqrt
    both = jnp.concatenate([first, second]).reshape(2, 4)
    return (both @ jnp.ones((4, 4)))[1], both.T.sum(0)[1], jnp.pad(both, 1)[2], jnp.flip(both)[0]


@program
def two_in_one_sum(x):
    first = jnp.arcsin(x)  # nan asin
    return (first + jnp.sqrt(x)).sum()  # nan sqrt


@program
def attention(x):
    return jax.nn.softmax(jnp.where(jnp.tri(4, dtype=bool), x[:, None] * x, -jnp.inf))


@program
def overflow_beside_a_mask(x):
    scores = jnp.where(jnp.tri(4, dtype=bool), x[:, None] * x, -jnp.inf)
    scores = scores.at[2, 0].set(jnp.exp(x[2] * 100))  # inf exp
    return jax.nn.softmax(scores)  # nan sub


@program
def a_large_softmax_of_nans(x):
    scores = jnp.ones((64, 256, 256)) * jnp.sqrt(x[1])  # nan sqrt
    return jax.nn.softmax(jnp.where(jnp.tri(256, dtype=bool), scores, -jnp.inf)).sum()


@program
def a_row_that_is_all_masked(x):
    scores = jnp.where(x > 9, x, -jnp.inf)  # inf constant
    return jax.nn.softmax(scores)  # nan sub


@program
def through_a_median(x):
    y = jnp.sqrt(x)  # nan sqrt
    return jnp.median(y)


@program
def out_of_bounds(x):
    return jnp.take(x, jnp.array([1, 7]))  # nan gather


@program
def narrow(x):
    return (x * 3e4).astype(jnp.float16)  # inf convert_element_type


@program
def a_later_trip_is_the_one_that_counts(x):
    return lax.scan(lambda c, each: (c, jnp.sqrt(each - 3)), 0, x)[1][2:]  # nan sqrt [3]


@program
def reversed_scan(x):
    return lax.scan(lambda c, each: (c + jnp.sqrt(each), c), 0.0, x, reverse=True)  # nan sqrt [2]


@program
def nested_loops(x):
    def inner(state):
        return state[0] + 1, state[1], state[2] + jnp.sqrt(4.5 - state[0] - state[1])  # nan sqrt [3, 2]

    return lax.fori_loop(0, 4, lambda i, c: lax.while_loop(lambda s: s[0] < 3, inner, (0, i, c))[2], x[0])


@program
def batched_while(x):
    return jax.vmap(lambda a: lax.while_loop(lambda c: c > 1, lambda c: jnp.log(c), a))(x)


@program
def branches(x):
    safe = lax.cond(x[0] > 0, jnp.abs, jnp.log, x)
    return lax.switch(7, [jnp.log, lambda a: a**0.5], safe - 1)  # nan pow


@program
def custom_rules(x):
    @jax.custom_vjp
    def clipped(a):
        return a

    clipped.defvjp(lambda a: (a, None), lambda _, g: (jnp.nan_to_num(g),))
    healthy = jax.grad(lambda a: jnp.where(a > 0, jnp.sqrt(clipped(a)), 0).sum())(x)
    return healthy, jax.grad(jax.checkpoint(lambda a: jnp.linalg.norm(jax.nn.relu(a - 9) * a)))(x)  # nan mul; inf div


@program
def refs(x):
    ref = jax.new_ref(jnp.log(x))
    ref[1::2] = jnp.ones(2)
    lax.fori_loop(0, 3, lambda i, _: jax.ref.addupdate(ref, i, jnp.sqrt(x[i])), None)  # nan sqrt [1]
    return ref[:2], jax.freeze(ref)


@program
def keys(x):
    def step(key, each):
        key, own = jax.random.split(key)
        return key, (own, jax.random.normal(own) + jax.random.uniform(each))

    return lax.scan(step, jax.random.key(0), jax.random.split(jax.random.key(1), 2))


@program
def one_matrix_of_a_batch(x):
    matrices = jnp.stack([jnp.eye(2) * jnp.log(x[1]), -jnp.eye(2)])
    return lax.linalg.cholesky(matrices, symmetrize_input=False)[1]  # nan cholesky


@program
def windows(x):
    y = jnp.concatenate([jnp.log(x - 9), x, jnp.sqrt(x)])  # nan sqrt
    pooled = lax.reduce_window(y, 0.0, lax.add, (2,), (1,), "VALID")
    return jnp.convolve(y, jnp.ones(2), "valid")[4:], pooled[4:], jnp.fft.fft(y.reshape(3, 4))[1:]


@pytest.mark.parametrize("function", PROGRAMS)
def test_origins(function):
    assert found(checked_run(function, X)) == marked(function)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_devices(axis_type):
    mesh = jax.make_mesh((2, 2), ("i", "j"), (axis_type,) * 2)

    def body(a):
        hidden = lax.all_gather(jnp.log(a - 9), ("j", "i"), tiled=True)[1::2].sum(0) + lax.axis_index(("j", "i"))
        turned = lax.scan(lambda c, _: (lax.ppermute(c, "i", [(0, 1)]) + c, None), a, length=2)[0]
        mixed = lax.all_to_all(a, "j", 1, 0, tiled=True).reshape(a.shape) + lax.psum_scatter(
            jnp.tile(a, (2, 1)), "i", tiled=True
        )
        root = jnp.sqrt(jnp.abs(a - 21) - 0.5)  # nan sqrt
        return jnp.where(jnp.isnan(hidden), 0, hidden) + turned + mixed, lax.psum(root, ("i", "j")), lax.pmax(a, "j")

    def function(a):
        specs = P(("i", "j")), P(), P("i")
        return jax.shard_map(body, mesh=mesh, in_specs=P(("i", "j")), out_specs=specs)(a * 1)

    with jax.set_mesh(mesh):
        run = checked_run(function, jax.device_put(np.arange(32, dtype=np.float32).reshape(8, 4), P(("i", "j"))))
    assert found(run) == marked(body)
    assert run.origins[0].spot.device == (("i", 1), ("j", 0)) and run.origins[0].results == ("result[1]",)


def test_the_operands_are_those_of_an_element_that_reaches_a_result():
    (origin,) = checked_run(lambda x: {"kept": jnp.sqrt(x - 3)[3]}, X).origins
    assert (origin.element, origin.operands, origin.elements, origin.results) == ((3,), (-3.0,), 3, ("result.kept",))


def test_one_that_came_in_says_so():
    (origin,) = checked_run(
        lambda unused, batch: jnp.log(batch["x"]), X * np.nan, {"x": X + np.float32([0, np.nan, 0, 1])}
    ).origins
    assert (origin.spot.op, origin.input, origin.element) == ("input", "batch.x", (1,))


def test_what_a_ref_holds_at_the_end_is_a_result():
    def function(ref):
        ref[1] = jnp.sqrt(ref[1])  # nan sqrt

    run = session_of(function, jax.new_ref(X)).run()
    assert found(run) == marked(function) and run.origins[0].results == ("ref ref",)


def test_a_ref_that_is_closed_over_counts_only_if_it_is_written():
    read, written = jax.new_ref(X * np.nan), jax.new_ref(X)

    def function(x):
        written[...] = x + jnp.nan_to_num(read[...])

    (origin,) = session_of(function, X * np.nan).run().origins
    assert (origin.input, origin.results) == ("x", ("captured ref 1",))


def test_ranges_are_numpys():
    def function(x):
        y = jnp.exp(x * 4)
        unused = y * 1e9  # noqa: F841
        return jnp.log(x), y

    with np.errstate(all="ignore"):
        logs = np.log(X)
    first, second = checked_run(function, X).lines.values()
    assert first == pytest.approx((-12, np.exp(16), 0, 0), rel=1e-5)
    assert second == pytest.approx((logs[0], logs[2], 1, 1))


def test_it_is_said_where_jit_differs():
    def function(x):
        return jnp.sqrt(x) * (x > 0)

    # XLA makes a `select` of a product with a mask.
    assert np.isfinite(jax.jit(function)(X)).all()
    run = session_of(function, X).run()
    assert [each.spot.op for each in run.origins] == ["sqrt"] and "Finite under jax.jit" in run.notes[0]


def test_of_many_elements_the_one_shown_reaches_a_result():
    def function(x):
        halves = jnp.concatenate([jnp.zeros(500), jnp.full(500, jnp.inf)]) * x[0]
        return (halves / halves)[700]

    nan, infinity = checked_run(function, X).origins
    assert (nan.element, nan.operands, nan.made_from, infinity.spot.op) == ((700,), (np.inf, np.inf), (1,), "constant")


@pytest.mark.parametrize("layout", [("NCH", "OIH", "NCH"), ("HNC", "IHO", "CHN")])
def test_the_element_that_reaches_a_result_through_a_convolution(layout):
    def function(x):
        image = jnp.sqrt(x).transpose(["NCH".index(axis) for axis in layout[0]])
        kernel = jnp.ones((4, 1, 2)).transpose(["OIH".index(axis) for axis in layout[1]])
        result = lax.conv_general_dilated(image, kernel, (2,), "VALID", None, None, layout, feature_group_count=2)
        return result.transpose([layout[2].index(axis) for axis in "NCH"])[1, 3, 2]

    (origin,) = checked_run(function, -np.ones((2, 2, 6), np.float32)).origins
    assert origin.element == (1, 1, 4)


def test_any_number_of_origins_in_one_array():
    def function(inputs):
        rows = jnp.stack([sum(inputs[:12]), *inputs[12:]])
        return rows.T.cumsum(0)[-1, ::2]

    run = checked_run(function, [X * np.nan] * 30)
    assert {each.input for each in run.origins} == {f"inputs[{i}]" for i in (*range(12), *range(13, 30, 2))}


def test_a_linear_solve_is_followed_inside():
    def function(x):
        matrices = jnp.stack([jnp.eye(2) * jnp.log(x[1]), jnp.zeros((2, 2))])
        return jax.vmap(jnp.linalg.solve)(matrices, jnp.ones((2, 2)))[1]

    assert {each.spot.op for each in checked_run(function, X).origins} == {"triangular_solve"}


def test_a_callback_that_absorbs_a_nan_is_named():
    run = checked_run(lambda x: jax.pure_callback(np.nan_to_num, x, jnp.log(x)), X)
    assert not run.origins and "pure_callback" in run.notes[0]
