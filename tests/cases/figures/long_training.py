"""An overview that ends in a backward pass has fewer boxes before it, and a panel has at most sixteen."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

STEPS = [jnp.tanh, jax.nn.relu, jax.nn.gelu, jax.nn.silu, jax.nn.elu, jax.nn.sigmoid, jax.nn.relu6]


def trunk(p, x):
    for w, step in zip(p, [*STEPS, *STEPS[::-3]], strict=True):
        x = step(x @ w)
    return x


def loss(params, x):
    x = trunk(params["trunk"], x)
    for w, step in zip(params["head"], STEPS, strict=False):
        x = step(x @ w)
    return x.sum()


main = jax.grad(loss)
ARGUMENTS = {"trunk": [f32(4, 4)] * 10, "head": [f32(4, 4)] * 6}, f32(2, 4)
