"""One function makes every layer, and only a scope names the new one."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS, NEW_ARGUMENTS = ([f32(4, 4)] * 2, f32(2, 4)), ([f32(4, 4)] * 3, f32(2, 4))


def norm(x):
    return x / x.sum()


def before(weights, x):
    for number, w in enumerate(weights):
        with jax.named_scope(f"layer_{number}"):
            x = x + jnp.tanh(norm(x) @ w)
    return x


after = before
