"""A closed call with products, and a loop, are landmarks. What is made from weights alone goes with its one user."""

import jax

from tests.helpers.support import f32


def mix(w, x):
    return x @ w @ w.T


def main(params, x):
    for w, gain in params:
        x = jax.lax.sin(jax.lax.exp(mix(w, jax.lax.cos(x) * jax.lax.sqrt(jax.lax.abs(gain)))))
        x = jax.lax.tanh(jax.lax.fori_loop(0, w.shape[1], lambda _, x: jax.lax.sin(x), x))
    return x


ARGUMENTS = [(f32(4, 3), f32(4)), (f32(4, 5), f32(2, 4))], f32(2, 4)
OPTIONS = {"max_nodes": 14}
