"""Constants that were worked out from a size follow from it."""

import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS, NEW_ARGUMENTS = (f32(7),), (f32(13),)


def before(x):
    (size,) = x.shape
    positions = jnp.arange(size).sum()
    return x.sum() / (size - 1), x * size**-0.5, x / size**2, x + size // 2, positions


after = before
