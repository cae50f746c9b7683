"""The casts and the rounded constants follow from an input's new type."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = f32(4, 4), f32(2, 4)
NEW_ARGUMENTS = jax.ShapeDtypeStruct((4, 4), "bfloat16"), jax.ShapeDtypeStruct((2, 4), "bfloat16")


def before(w, x):
    return (jnp.tanh(x @ w) * 0.1 + jnp.ones(4, x.dtype)).sum()


after = before
