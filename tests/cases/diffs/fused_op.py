"""An op is added inside a fusion."""

import jax.numpy as jnp

from tests.helpers.support import f32

STAGE = "optimized"
EACH_OP = False
ARGUMENTS = (f32(64),)


def before(x):
    return jnp.sin(x) * x


def after(x):
    return jnp.sin(jnp.abs(x)) * x
