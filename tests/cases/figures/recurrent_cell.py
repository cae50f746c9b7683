"""A loop round one cell is that cell with shared weights, and its additions piece by piece are one box."""

import equinox as eqx
import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def encode(cell, xs):
    return jax.lax.scan(lambda state, x: (cell(x, state),) * 2, jnp.zeros(6), xs)[1]


def main(model, xs):
    states = encode(model["second"], jax.nn.standardize(encode(model["first"], xs)))
    return jax.nn.softmax(jax.nn.gelu(states) @ model["head"])


KEY = jax.random.key(0)
MODEL = jax.eval_shape(
    lambda: {
        "first": eqx.nn.GRUCell(4, 6, key=KEY),
        "second": eqx.nn.GRUCell(6, 6, key=KEY),
        "head": jnp.ones((6, 3)),
    }
)
ARGUMENTS = MODEL, f32(9, 4)
