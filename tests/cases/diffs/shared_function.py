"""A jitted function that is called three times has one op more."""

import jax
import jax.numpy as jnp

from tests.helpers.support import f32

ARGUMENTS = (f32(4),)


def thrice(function, x):
    function = jax.jit(function)
    return function(function(function(x)))


def before(x):
    return thrice(lambda x: jnp.tanh(x * 2), x)


def after(x):
    return thrice(lambda x: jnp.tanh(-x * 2), x)
