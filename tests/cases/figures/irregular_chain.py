"""Where nothing repeats, light steps are merged until the overview fits, and a long list of them ends in dots."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

STEPS = [jnp.sort, jax.nn.softmax, jnp.tanh, jnp.flip, jax.nn.standardize, jax.nn.relu, lambda x: x.cumsum(0)]


def main(params, x):
    for number, w in enumerate(params):
        x = x @ w
        for step in (STEPS * 2)[number : 2 * number + 1]:
            x = step(x)
    return x


ARGUMENTS = [f32(n, n + 1) for n in range(3, 10)], f32(2, 3)
