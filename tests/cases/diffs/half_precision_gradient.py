"""The first value of a backward pass is written in another way in another type."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = (f32(4),)
NEW_ARGUMENTS = (jax.ShapeDtypeStruct((4,), "bfloat16"),)


@jax.value_and_grad
def before(x):
    return -jnp.tanh(x).sum()


after = before
