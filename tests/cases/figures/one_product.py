"""A call with the only product is not the whole program. A sum keeps its circle, and only upsampling is a repeat."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def head(p, x):
    return jax.nn.relu(x @ p["w"] + p["b"])


def main(params, x, y):
    x = jnp.sort((x + y) * 0.5)
    x = jnp.broadcast_to(x[:, :, None], (2, 4, 3)).max(-1)
    x = jax.lax.broadcast(x, (3,)).transpose(1, 0, 2)
    return head(params, jnp.flip(x))


ARGUMENTS = {"w": f32(4, 5), "b": f32(5)}, f32(2, 4), f32(2, 4)
