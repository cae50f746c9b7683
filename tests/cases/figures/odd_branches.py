"""A branch is no MLP if it holds a call that is opened, and what ends in no sum or concat is no block."""

import jax.numpy as jnp

from tests.helpers.support import f32


def inner(p, x):
    return jnp.tanh(x @ p[0]) @ p[1]


def main(params, x):
    for up, down, *rest in params["residual"]:
        x = x + inner(rest, x @ up) @ down
    x = jnp.sort(x)
    for gate, down in params["gated"]:
        x = x * (jnp.sin(x @ gate) @ down)
    return x


ARGUMENTS = {"residual": [[f32(4, 4)] * 4] * 4, "gated": [[f32(4, 4)] * 2] * 3}, f32(2, 4)
