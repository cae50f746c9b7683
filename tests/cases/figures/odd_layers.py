"""Layers stay apart if their masks are made in different ways, and still fold if only their keys differ."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def layer(p, x, key, diagonal):
    x = jax.nn.relu(x @ p["up"]) @ p["down"]
    x = jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)
    return jnp.where(jnp.tri(4, 4, diagonal, dtype=bool), x, 0)


def main(params, x, key):
    for number, p in enumerate(params["layers"]):
        x = layer(p, x, jax.random.fold_in(key, number), number // 3)
    return x


ARGUMENTS = {"layers": [{"up": f32(4, 8), "down": f32(8, 4)}] * 6}, f32(4, 4), jax.random.key(0)
