"""A function that the library jits is named as a whole."""

import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = (f32(2, 4),)


def before(x):
    return jnp.tanh(x)


def after(x):
    return jnp.tanh(x) / jnp.std(x)
