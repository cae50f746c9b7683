"""Where nothing else makes the overview fit, neighbours are put together by size alone."""

import jax.numpy as jnp

from tests.helpers.support import f32

STEPS = [jnp.sin, jnp.sort, jnp.exp, jnp.cos, jnp.flip, jnp.log, jnp.abs, jnp.sqrt, jnp.floor, jnp.ceil, jnp.sign]


def main(params, x):
    for number, w in enumerate(params):
        x = STEPS[number % 11](x @ w)
        x = STEPS[number // 3](x)
    return x


ARGUMENTS = [f32(n, n + 1) for n in range(3, 23)], f32(2, 3)
