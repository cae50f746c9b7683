"""Each branch does what the other did."""

import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

ARGUMENTS = (f32(),)


def before(x):
    return lax.cond(x > 0, jnp.sin, jnp.exp, x)


def after(x):
    return lax.cond(x > 0, jnp.exp, jnp.sin, x)
