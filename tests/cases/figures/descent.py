"""A call that takes a gradient and goes on with it is no derivative itself."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def energy(x):
    return jnp.sum(jnp.cos(x) * x)


def step(x):
    return jnp.sort(x - 0.1 * jax.grad(energy)(x))


def main(x):
    x = step(jnp.tanh(step(x)))
    x = jax.grad(lambda x: jnp.sin(x).sum())(x)
    return jnp.sort(x * x) + x


ARGUMENTS = (f32(5),)
