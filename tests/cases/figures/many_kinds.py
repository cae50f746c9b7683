"""Panels go to the blocks that do most, a loop counts for each trip, and there are at most seven."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

STEPS = [jnp.sin, jnp.tanh, jax.nn.relu, jnp.sort, jax.nn.gelu, jnp.cos, jax.nn.softmax]


def block(p, x, step):
    for w in p:
        x = jnp.flip(step(x @ w))
    return x


def main(params, x):
    for p, step in zip(params["blocks"], STEPS, strict=True):
        x = block(p, x, step)
    return jax.lax.fori_loop(0, 50, lambda _, x: jnp.exp(x @ params["up"]) @ params["down"], x)


ARGUMENTS = (
    {"blocks": [[f32(4, 5), f32(5, 6), f32(6, 7), f32(7, 4)]] * 7, "up": f32(4, 5), "down": f32(5, 4)},
    f32(2, 4),
)
