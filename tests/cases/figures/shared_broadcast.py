"""Only a broadcast with one reader is taken for upsampling, and given a box."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def main(params, x):
    wide = jax.lax.broadcast_in_dim(jnp.tanh(x @ params["up"]), (2, 8, 3), (0, 1))
    return wide.reshape(2, 24) @ params["flat"], wide.reshape(16, 3) @ params["rows"]


ARGUMENTS = {"up": f32(4, 8), "flat": f32(24, 5), "rows": f32(3, 7)}, f32(2, 4)
