"""Many inputs and results share boxes, and many towers on one value are side by side."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def tower(p, x):
    return jax.nn.gelu(x @ p["up"]) @ p["down"]


def main(params, features, extra):
    x = jnp.tanh(jnp.concatenate([*features, extra], -1) @ params["stem"])
    return [tower(p, x) for p in params["towers"]]


PARAMS = {"stem": f32(23, 4), "towers": [{"up": f32(4, 8), "down": f32(8, 1)}] * 6}
ARGUMENTS = PARAMS, [f32(2, n) for n in range(1, 7)], f32(2, 2)
