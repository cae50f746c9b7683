"""Two kinds of layer that take turns are groups of two, and a stack that uses one set of weights says so."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def layer(p, x, activation):
    return x + activation(x @ p["up"]) @ p["down"]


def refine(p, x):
    return jnp.sin(x @ p["up"]) @ p["down"]


def main(params, x):
    for number, p in enumerate(params["layers"]):
        with jax.named_scope(f"layer_{number}"):
            x = layer(p, x, jnp.tanh if number % 2 else jax.nn.gelu)
    for _ in range(3):
        x = refine(params["shared"], x)
    return x


LAYER = {"up": f32(4, 8), "down": f32(8, 4)}
ARGUMENTS = {"layers": [LAYER] * 6, "shared": LAYER}, f32(2, 4)
