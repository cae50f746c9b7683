"""A norm moves from before a block to after it."""

import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

ARGUMENTS = f32(4, 4), f32(2, 4)


def norm(x):
    return x * lax.rsqrt(jnp.sum(x * x))


def mix(w, x):
    return jnp.tanh(x @ w)


def before(w, x):
    return x + mix(w, norm(x))


def after(w, x):
    return norm(x + mix(w, x))
