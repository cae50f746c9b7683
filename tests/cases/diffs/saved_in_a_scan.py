"""A new op in a trained loop needs a value saved on each trip, which in HLO takes slices and indices."""

import jax
import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
STAGE = "hlo"
ARGUMENTS = f32(3, 4), f32(4)


def gradient_with(finish):
    def layer(x, w):
        return finish(x * w), None

    return jax.value_and_grad(lambda weights, x: lax.scan(layer, x, weights)[0].sum())


before, after = gradient_with(lambda x: x), gradient_with(jnp.sin)
