"""A result is transposed, and XLA lays out the ops before it anew."""

import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
STAGE = "optimized"
ARGUMENTS = f32(8, 4), f32(8, 4)


def before(a, b):
    return jnp.sin(a) * b


def after(a, b):
    return (jnp.sin(a) * b).T
