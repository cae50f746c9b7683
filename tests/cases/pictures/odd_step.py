"""The one step that breaks a run is a group that differs. A repeat of several calls is named after them."""

import jax

from tests.helpers.support import f32


def rise(x):
    return jax.lax.exp(jax.lax.abs(jax.lax.sin(x)))


def fall(x):
    return jax.lax.neg(jax.lax.abs(jax.lax.cos(x)))


def main(params, x):
    for number, w in enumerate(params):
        squash = jax.lax.sin if number == 3 else jax.lax.tanh
        x = jax.lax.exp(jax.lax.cos(jax.lax.abs(squash(x @ w))))
    x = jax.lax.cumsum(x)
    for _ in range(3):
        x = fall(rise(x))
    return x


ARGUMENTS = [f32(4, 4)] * 7, f32(2, 4)
OPTIONS = {"max_nodes": 30}
