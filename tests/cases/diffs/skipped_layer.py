"""Only their weights tell which of the layers went."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = [f32(4, 4)] * 8, f32(2, 4)


def without(skipped):
    def network(weights, x):
        for number, w in enumerate(weights):
            if number != skipped:
                x = x + jnp.tanh((x - x.mean()) @ w.T)
        return x

    return network


before, after = without(None), without(3)
