"""A conditional's edges say which branch they come from, and a loop of unknown length says so."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def refine(p, x):
    return jax.nn.gelu(jax.nn.gelu(x @ p["up"]) @ p["down"])


def main(params, x):
    x = refine(params["first"], x)
    x = jax.lax.cond(x.sum() > 0, lambda: refine(params["left"], x), lambda: jnp.tanh(refine(params["right"], x)))
    x = jax.lax.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x)
    return refine(params["last"], x)


LAYER = {"up": f32(4, 8), "down": f32(8, 4)}
ARGUMENTS = dict.fromkeys(["first", "left", "right", "last"], LAYER), f32(2, 4)
