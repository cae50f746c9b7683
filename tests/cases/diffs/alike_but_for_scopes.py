"""Ops of one kind are told apart by their named scopes."""

import jax

from tests.helpers.support import f32

ARGUMENTS = [f32(2, 2)] * 4, f32(2, 2)


def before(w, a):
    with jax.named_scope("s0"):
        v0 = a * 2
    with jax.named_scope("s1"):
        v1 = a - a
    with jax.named_scope("s2"):
        v2 = v0 + v1
    with jax.named_scope("s3"):
        v3 = (v2 + v2) * 2
    with jax.named_scope("s4"):
        v4 = v3 @ w[1].T
    with jax.named_scope("s5"):
        v5 = v3 * 2
    return (v4 + v5).sum()


def after(w, a):
    with jax.named_scope("s0"):
        v0 = a * 2
    with jax.named_scope("s1"):
        v1 = a - a
    with jax.named_scope("s2"):
        v2 = v0 + v1
    with jax.named_scope("s3"):
        v3 = v2 + v2
    with jax.named_scope("s4"):
        v4 = v3 @ w[1].T
    with jax.named_scope("s5"):
        v5 = v3 * 2
    return (v4 + v5).sum()
