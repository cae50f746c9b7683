"""An op more in a loop's body, and another first value of its carry."""

import jax.numpy as jnp
from jax import lax

from tests.helpers.support import f32

ARGUMENTS = (f32(5),)


def before(xs):
    return lax.scan(lambda total, x: (total + x, None), 0.0, xs)[0]


def after(xs):
    return lax.scan(lambda total, x: (total + jnp.abs(x), None), 1.0, xs)[0]
