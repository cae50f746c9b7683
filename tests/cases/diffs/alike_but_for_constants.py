"""Ops of one kind are told apart by their constants."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = [f32(2, 2)] * 4, f32(2, 2)


def before(w, a):
    v0 = a * a
    v1 = v0 * 3
    v2 = (jnp.sin(v1)) * 3
    v3 = v1
    v4 = v3 * 3
    v5 = jnp.exp(v3 * 3)
    v6 = v5 + v4
    v7 = v5 @ w[2].T
    return (v2 + v6 + v7).sum()


def after(w, a):
    v0 = a * a
    v1 = v0 * 3
    v2 = jnp.sin(v1)
    v3 = v1 * v2
    v4 = v3 * 3
    v5 = v3 * 3
    v6 = v5 + v4
    v7 = v5 @ w[2].T
    return (v6 + v7).sum()
