"""A result is put in front of the others, and one of those gets an op more."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


def before(x):
    return {"same": x * 2, "twin": (y := -x), "again": y, "top": x.max()}


def after(x):
    return {"added": x.min(), "same": x * 2, "twin": (y := -x), "again": y, "top": jnp.abs(x.max())}
