"""A scan with no calls is named as its weights are. A loop with no weights says what it does, and whose it is."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32, i32


def smooth(x):
    return jax.lax.fori_loop(0, 5, lambda _, x: jax.nn.softmax(x), x)


def main(params, x, padding):
    x = jax.nn.gelu(jax.nn.standardize(x @ params["stem"]))
    x, _ = jax.lax.scan(
        lambda x, p: (jnp.where(padding > 0, x + jax.nn.gelu(x @ p["up"]) @ p["down"], 0), None), x, params["trunk"]
    )
    x, _ = jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, params["w"])
    return jax.nn.gelu(smooth(x))


ARGUMENTS = (
    {"stem": f32(3, 4), "trunk": {"up": f32(6, 4, 8), "down": f32(6, 8, 4)}, "w": f32(3, 4, 4)},
    f32(2, 3),
    i32(2, 1),
)
