"""A checkpoint is put around a trained call, in HLO, where it brings calls of its own."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
STAGE = "hlo"
ARGUMENTS = f32(4, 4), f32(4), f32(2, 4)


def block(w, b, x):
    return jax.nn.relu(x @ w + b) * 2


def gradient_with(function):
    return jax.value_and_grad(lambda w, b, x: jnp.sin(function(w, b, x)).sum(), (0, 1))


before, after = gradient_with(block), gradient_with(jax.checkpoint(jax.jit(block)))
