"""A function that is called twice is given another value in one call."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4), f32(4)


@jax.jit
def squash(x, scale):
    return jnp.tanh(x) * scale


def before(a, b):
    return squash(a, 2.0), squash(b, 2.0)


def after(a, b):
    return squash(a, 2.0), squash(a, 3.0)
