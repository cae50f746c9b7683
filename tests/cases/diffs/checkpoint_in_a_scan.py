"""A checkpoint is put around a loop's body."""

import jax
import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = f32(3, 4, 4), f32(4, 4)


def layer(x, w):
    return jnp.tanh(x @ w) * jnp.arange(4.0), None


def before(weights, x):
    return lax.scan(layer, x, weights)[0]


def after(weights, x):
    return lax.scan(jax.checkpoint(layer), x, weights)[0]
