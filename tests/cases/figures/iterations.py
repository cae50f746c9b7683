"""With no weights, a loop is opened, a call keeps its loop inside, and a loop's one step is no cell."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def relax(a, x):
    x = jnp.sin(a @ x)
    return jnp.sort(jax.lax.fori_loop(0, 9, lambda _, x: jnp.tanh(x @ x.T), x))


def main(x):
    x = relax(jnp.cos(x), x)
    x = jax.lax.fori_loop(0, 4, lambda _, x: x @ x, x)
    with jax.named_scope("mixing"):
        x = x @ x
    return jnp.flip(x)


ARGUMENTS = (f32(3, 3),)
