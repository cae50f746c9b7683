"""Of many inputs, one that shares its box with no other keeps the type that it is given in."""

import jax.numpy as jnp

from tests.helpers.support import f32


def embed(params, x):
    return jnp.tanh(x.astype("bfloat16") @ params["up"].astype("bfloat16")) @ params["down"].astype("bfloat16")


def main(params, x, offsets):
    x = embed(params, x)
    for offset in offsets:
        x = jnp.sin(x + offset)
    return x


ARGUMENTS = {"up": f32(4, 8), "down": f32(8, 4)}, f32(2, 4), [f32(2, 4)] * 6
