"""A condition is joined to where its branches meet, and not to a loop in one of them."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def main(params, x):
    def halved(x):
        return jax.lax.while_loop(lambda x: x.max() > 1, lambda x: jnp.tanh(x @ params["step"]), x)

    x = x @ params["up"]
    x = jax.lax.cond(x.sum() > 0, halved, jnp.sin, x)
    return x @ params["down"]


ARGUMENTS = {"up": f32(4, 8), "step": f32(8, 8), "down": f32(8, 3)}, f32(2, 4)
