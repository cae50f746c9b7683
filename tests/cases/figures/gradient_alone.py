"""A gradient with no update is one box, and a layer under `checkpoint` is drawn once."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


@jax.checkpoint
def layer(p, x):
    return x + jnp.tanh(x @ p["up"]) @ p["down"]


def loss(params, x, y):
    for each in params:
        x = layer(each, x)
    return jnp.mean((x - y) ** 2)


def main(params, x, y):
    return jax.grad(loss)(params, x, y)


ARGUMENTS = [{"up": f32(4, 8), "down": f32(8, 4)}] * 4, f32(3, 4), f32(3, 4)
