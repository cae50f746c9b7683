"""Of two calls in a row the second goes. The ops in it tell which."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


@jax.jit
def squash(x):
    return jnp.tanh(x) * 3


@jax.jit
def shift(x):
    return x + 1


def before(x):
    return shift(squash(x))


def after(x):
    return jax.jit(lambda x: jnp.tanh(x) * 4)(x)
