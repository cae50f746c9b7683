"""A gradient that is summed in another way is no entry of its own."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = [f32(2, 2)] * 4, f32(2, 2)


def before(w, a):
    v0 = a * 2
    v1 = v0 * 2
    v2 = v0 * v1
    return (v2).sum()


def after(w, a):
    v0 = a * 2
    v1 = jnp.exp(a * 2)
    v2 = v0 * v1
    return (v2).sum()


before, after = jax.value_and_grad(before, (0, 1)), jax.value_and_grad(after, (0, 1))
