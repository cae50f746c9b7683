"""Where no two blocks are alike, neighbours whose results have one type are a stage."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

STEPS = [jnp.sin, jnp.tanh, jax.nn.relu, jnp.sort, jnp.exp, jnp.cos, jnp.flip]


def main(params, x):
    for number, (down, *blocks) in enumerate(params):
        x = x @ down
        for step, (first, second) in zip([*STEPS[number:], *STEPS[:number]][:: (-1) ** number], blocks, strict=True):
            x = x + step(x @ first) @ second
    return x


ARGUMENTS = [[f32(n, n + 1), *[(f32(n + 1, 9), f32(9, n + 1))] * 7] for n in (3, 4, 5)], f32(2, 3)
