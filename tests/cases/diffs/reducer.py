"""The change lies in a reducer, which is not inlined."""

from jax import lax

from tests.helpers.support import f32

ARGUMENTS = (f32(3, 2),)


def before(x):
    return lax.reduce(x, 0.0, lambda a, b: a * a - b, (0,))


def after(x):
    return lax.reduce(x, 0.0, lambda a, b: b - a * a, (0,))
