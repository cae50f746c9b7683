"""One op stands in the place of another."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4), f32(4)


def before(a, b):
    return jnp.sin(a) - b


def after(a, b):
    return jnp.cos(a) - b
