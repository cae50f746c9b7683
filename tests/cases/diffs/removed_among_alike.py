"""An op goes from among others of its kind. The first guess at which is then improved."""

import jax

from tests.helpers.support import f32

ARGUMENTS = [f32(2, 2)] * 4, f32(2, 2)


def before(w, a):
    v0 = a @ w[3].T
    v1 = v0 - a
    v2 = -a
    return (v1 + v2).sum()


def after(w, a):
    v0 = a @ w[3].T
    v1 = v0
    v2 = -v0
    return (v1 + v2).sum()


before, after = jax.value_and_grad(before, (0, 1)), jax.value_and_grad(after, (0, 1))
