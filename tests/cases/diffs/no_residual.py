"""Without the residual, the backward pass has fewer terms to sum."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = [f32(4, 4)] * 3, f32(2, 4)


def gradient_with(block):
    def loss(weights, x):
        for w in weights:
            x = block(w, x)
        return x.sum()

    return jax.value_and_grad(loss)


before = gradient_with(lambda w, x: x + jnp.tanh(x @ w))
after = gradient_with(lambda w, x: jnp.tanh(x @ w))
