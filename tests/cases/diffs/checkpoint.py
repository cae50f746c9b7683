"""A checkpoint is put around each block of a trained stack."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = [{"up": f32(4, 8), "down": f32(8, 4)}] * 2, f32(2, 4)


def block(weights, x):
    return x + jnp.tanh(x @ weights["up"]) @ weights["down"]


def gradient_with(wrap):
    def loss(blocks, x):
        for weights in blocks:
            x = wrap(block)(weights, x)
        return x.sum()

    return jax.value_and_grad(loss)


before, after = gradient_with(lambda function: function), gradient_with(jax.checkpoint)
