"""For the order of panels, eighty light ops count for more than a product, and forty for less."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def main(params, x):
    with jax.named_scope("forty"):
        x = x @ params["forty"][0]
        for _ in range(20):
            x = jnp.abs(jnp.sin(x))
        x = x @ params["forty"][1]
    with jax.named_scope("products"):
        for w in params["products"]:
            x = x @ w
    with jax.named_scope("eighty"):
        x = x @ params["eighty"][0]
        for _ in range(40):
            x = jnp.abs(jnp.cos(x))
        return x @ params["eighty"][1]


TWO = [f32(4, 8), f32(8, 4)]
ARGUMENTS = {"forty": TWO, "products": [f32(4, 5), f32(5, 6), f32(6, 4)], "eighty": TWO}, f32(2, 4)
