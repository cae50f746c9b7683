"""Calls that hold a stack give way to it only while all fit, and a call that is more than a loop is no loop."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32


def stage(p, x, step):
    x = step(x @ p["down"])
    for w in p["layers"]:
        x = jnp.tanh(x @ w)
    return x


def settle(x):
    return jnp.sort(jax.lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x @ x.T) @ x, x))


def main(params, x):
    for p, step in zip(params, [jnp.sin, jnp.sort, jnp.flip, jax.nn.relu, jnp.cos, jax.nn.elu], strict=True):
        x = stage(p, x, step)
    return settle(x)


ARGUMENTS = [{"down": f32(n, n + 1), "layers": [f32(n + 1, n + 1)] * 3} for n in range(3, 9)], f32(2, 3)
