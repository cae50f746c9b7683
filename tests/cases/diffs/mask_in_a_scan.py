"""A mask is added in a trained loop. JAX moves the ops that make it out of the loop."""

import jax
import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = f32(3, 4, 4), f32(4, 4)


def gradient_with(is_masked):
    def layer(x, w):
        scores = x @ w
        if is_masked:
            scores = jnp.where(jnp.arange(4)[:, None] >= jnp.arange(4), scores, 0.0)
        return jnp.tanh(scores), None

    return jax.value_and_grad(lambda ws, x: lax.scan(layer, x, ws)[0].sum())


before, after = gradient_with(False), gradient_with(True)
