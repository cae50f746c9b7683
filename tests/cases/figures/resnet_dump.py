"""The activation after an addition ends its block, and a convolution shares a box with its norm and activation."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def conv(p, x):
    x = jax.lax.conv_general_dilated(x, p["w"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return (x - p["mean"]) * jax.lax.rsqrt(p["var"] + 1e-5) * p["scale"] + p["bias"]


def main(params, x):
    for down, *blocks in params["stages"]:
        x = jax.nn.relu(conv(down, x))
        for first, second in blocks:
            x = jax.nn.relu(x + conv(second, jax.nn.relu(conv(first, x))))
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x.mean((1, 2)) @ params["head"]


def weights(before, after):
    return {"w": f32(3, 3, before, after), **dict.fromkeys(["mean", "var", "scale", "bias"], f32(after))}


STAGES = [[weights(n, 2 * n), *[(weights(2 * n, 2 * n),) * 2] * 2] for n in (3, 6, 12, 24)]
ARGUMENTS = {"stages": STAGES, "head": f32(48, 10)}, f32(1, 32, 32, 3)
METADATA = False
