"""A loop runs once more, in HLO, where its values travel in a tuple."""

from jax import lax

from tests.helpers.support import f32

STAGE = "hlo"
ARGUMENTS = f32(4), f32(4)


def before(a, b):
    return lax.fori_loop(0, 3, lambda _, x: x * b, a)


def after(a, b):
    return lax.fori_loop(0, 4, lambda _, x: x * b, a)
