"""A reshape beside a new op is not named, and the op is put on an edge that the others cross."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4), f32(2, 2)


def before(a, b):
    return jnp.sin(jnp.exp(a) * 2)


def after(a, b):
    return jnp.sin(b.reshape(4) + jnp.exp(a) * 2)
