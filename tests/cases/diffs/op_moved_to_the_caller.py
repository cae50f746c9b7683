"""An op moves from a helper to its caller, beside a real edit."""

import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


def network(inner, outer):
    def squash(x):
        return inner(jnp.tanh(x))

    return lambda x: outer(squash(x))


before, after = network(jnp.exp, lambda x: x * 2), network(lambda x: x, lambda x: jnp.exp(x) * 3)
