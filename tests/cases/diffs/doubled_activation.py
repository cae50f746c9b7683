"""An activation is applied twice. What lies before each op tells which is the new one."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = [f32(2, 2)] * 4, f32(2, 2)


def before(w, a):
    v0 = a * a
    v1 = a @ w[3].T
    v2 = v0 * v1
    v3 = jnp.tanh(v2)
    v4 = v2 - v2
    return (v3 + v4).sum()


def after(w, a):
    v0 = a * a
    v1 = a @ w[3].T
    v2 = jnp.tanh(v0 * v1)
    v3 = jnp.tanh(v2)
    v4 = v2 - v2
    return (v3 + v4).sum()


before, after = jax.value_and_grad(before, (0, 1)), jax.value_and_grad(after, (0, 1))
