"""The arguments have other names, and an op is added."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4), f32(4)


def before(a, b):
    return a - b


def after(x, y):
    return jnp.abs(x - y)
