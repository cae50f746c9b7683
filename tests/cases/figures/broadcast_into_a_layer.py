"""With no call to go by, a broadcast belongs to its reader, so a panel starts from the type before it."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def main(params, x):
    for p in params:
        copies = jax.lax.broadcast_in_dim(x, (3, 2, 4), (1, 2))
        hidden = jnp.tanh(jnp.einsum("ebi,eio->ebo", copies, p["up"]))
        x = jnp.einsum("ebo,eoi->bi", hidden, p["down"])
    return x


ARGUMENTS = [{"up": f32(3, 4, 8), "down": f32(3, 8, 4)}] * 3, f32(2, 4)
