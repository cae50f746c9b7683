"""A new call is named, and not the ops that only make a mask for it."""

import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = (f32(4),)


def masked(x, mask):
    return x * mask


def before(x):
    return jnp.tanh(x)


def after(x):
    return masked(jnp.tanh(x), lax.iota("float32", 4) * 2)
