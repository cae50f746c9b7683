"""XLA inlines a jit, so none is reported between a lowered program and a compiled one."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
STAGE, NEW_STAGE = "hlo", "optimized"
ARGUMENTS = (f32(8),)


@jax.jit
def squash(x):
    return jnp.tanh(x) * x


def before(x):
    return jnp.sin(squash(x))


after = before
