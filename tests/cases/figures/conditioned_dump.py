"""With no names, a value that block after block reads does not keep those blocks from ending."""

import jax.numpy as jnp

from tests.helpers.support import f32


def main(params, x, time):
    time = jnp.sin(time @ params["time"])
    for p in params["blocks"]:
        x = x + jnp.tanh(x @ p["up"] + time @ p["t"]) @ p["down"]
    return x


ARGUMENTS = (
    {"time": f32(1, 3), "blocks": [{"up": f32(4, 8), "t": f32(3, 8), "down": f32(8, 4)}] * 6},
    f32(2, 4),
    f32(2, 1),
)
METADATA = False
