"""A mean's divisor follows from the size."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = f32(4, 3), f32(8, 4)
NEW_ARGUMENTS = f32(4, 3), f32(16, 4)


def before(w, x):
    return jnp.tanh(x @ w).mean()


after = before
