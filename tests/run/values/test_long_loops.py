"""A loop that is run compiled must give what it gives trip by trip."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from graphtool.run.values import compiled, loops
from graphtool.run.values.machine import Interpreter
from tests.helpers.values import checked_run, found, marked

X = np.linspace(0, 39, 40, dtype=np.float32)


def settles_in_the_carry(x):
    def step(c, each):
        masked = jnp.where(each > 5, jnp.log(each - 5), 0)
        early = jnp.sqrt(20.5 - each)  # nan sqrt [21]
        return c + masked + early + jnp.arccos(each / 30.5), c  # nan acos [31]

    return lax.scan(step, 0.0, x)


def made_on_every_trip(x):
    return lax.scan(lambda c, each: (c + 1, jnp.sqrt(each - 30.5)), 0, x, reverse=True)[1][3]  # nan sqrt [36]


def handed_to_another_loop(x):
    roots = lax.map(lambda each: jnp.sqrt(each - 30.5), x)  # nan sqrt [27]
    return lax.map(jnp.sin, roots)[27]


def with_branches_and_loops_inside(x):
    def step(state):
        i, c, key = state
        c = lax.cond(i % 3 == 0, jnp.cos, lambda a: lax.fori_loop(0, i % 4, lambda _, b: b * 1.5, a), c)
        c = lax.scan(lambda a, each: (a + each / 99, None), c, x[:2])[0]
        return i + 1, c + jnp.log(33.5 - i), jax.random.fold_in(key, i)  # nan log [34]

    return lax.while_loop(lambda state: state[0] < 50, step, (0, x[:2], jax.random.key(0)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "function", [settles_in_the_carry, made_on_every_trip, handed_to_another_loop, with_branches_and_loops_inside]
)
def test_compiled_trips_change_nothing(function, monkeypatch):
    slowly = checked_run(function, X)
    monkeypatch.setattr(loops, "PATIENCE", 3)
    for module in (loops, compiled):
        monkeypatch.setattr(module, "STRETCH", 16)
    quickly = checked_run(function, X)
    assert found(quickly) == found(slowly) == marked(function)
    assert list(quickly.lines) == list(slowly.lines)
    np.testing.assert_allclose(list(quickly.lines.values()), list(slowly.lines.values()), rtol=1e-4, atol=1e-6)


def test_few_trips_of_a_long_loop_are_run_op_by_op(monkeypatch):
    def function(x):
        return lax.fori_loop(0, 100_000, lambda i, c: c / 2 + jnp.sqrt(70_000.5 - i), x)  # nan sqrt [70001]

    bodies, usual = [], Interpreter.run
    monkeypatch.setattr(Interpreter, "run", lambda *arguments: bodies.append(1) or usual(*arguments))
    run = checked_run(function, X)
    assert found(run) == marked(function) and len(bodies) < 500
    assert run.origins[0].operands == (-0.5,)
