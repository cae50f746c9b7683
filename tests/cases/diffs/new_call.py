"""A whole call is new."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


@jax.jit
def squash(x):
    return jnp.tanh(x) * 3


def before(x):
    return jnp.exp(x)


def after(x):
    return squash(jnp.exp(x))
