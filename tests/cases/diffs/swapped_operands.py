"""The same ops, wired in another way."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4), f32(4)


def before(a, b):
    return jnp.exp(a) - jnp.sin(b)


def after(a, b):
    return jnp.sin(b) - jnp.exp(a)
