"""Without a residual, a sum in the backward pass goes that is recorded in another call."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = f32(4, 4), f32(2, 4)


def dense(w, x):
    return jnp.tanh(x @ w)


def gradient_with(join):
    return jax.value_and_grad(lambda w, x: join(x, dense(w, x)).sum(), (0, 1))


def with_residual(x, y):
    return x + y


before, after = gradient_with(with_residual), gradient_with(lambda _, y: y)
