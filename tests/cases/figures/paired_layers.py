"""Two kinds of part that take turns are not named as one range, and a skip round a product is a residual block."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def dense(w, x):
    return x @ w


def main(params, x):
    for number, w in enumerate(params["first"]):
        with jax.named_scope(f"dense_{number}"):
            x = x @ w
        with jax.named_scope(f"mix_{number}"):
            x = x @ x
    for w in params["second"]:
        x = x + jnp.sort(x @ w) @ w
    return x


ARGUMENTS = {"first": [f32(4, 4)] * 3, "second": [f32(4, 4)] * 3}, f32(4, 4)
