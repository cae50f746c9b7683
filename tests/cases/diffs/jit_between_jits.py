"""A new jit lies between two that stay."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


@jax.jit
def inner(x):
    return jnp.tanh(x) * 2


def middle(x):
    return jnp.exp(inner(x) + 1) - x


def before(x):
    return jax.jit(lambda x: -middle(x))(x)


def after(x):
    return jax.jit(lambda x: -jax.jit(middle)(x))(x)
