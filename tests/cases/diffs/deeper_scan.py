"""A trained scan has more layers, in HLO, where each pass counts its trips."""

import jax
import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

EACH_OP = False
STAGE = "hlo"
ARGUMENTS, NEW_ARGUMENTS = (f32(5, 4, 4), f32(2, 4)), (f32(7, 4, 4), f32(2, 4))


def loss(weights, x):
    return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0].sum()


before = after = jax.value_and_grad(loss)
