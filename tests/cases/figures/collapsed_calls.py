"""A collapsed call stays closed where it is nearly the whole program, only a loop, or holds a stack."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def trunk(p, x):
    for up, down in p:
        x = jnp.tanh(x @ up) @ down
    return x


def settle(x):
    return jax.lax.fori_loop(0, 3, lambda _, x: jnp.sort(jnp.tanh(x)), x)


def main(params, x):
    return settle(trunk(params, x))


ARGUMENTS = [(f32(4, 8), f32(8, 4))] * 3, f32(2, 4)
OPTIONS = {"collapse": ("trunk", "settle")}
