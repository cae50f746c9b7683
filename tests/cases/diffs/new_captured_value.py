"""A loop closes over one more value, which changes how its operands are counted."""

from jax import lax

from tests.helpers.support import f32

EACH_OP = False
ARGUMENTS = f32(5, 4), f32(4)


def before(xs, scale):
    return lax.scan(lambda total, x: (total + x, None), scale, xs)[0]


def after(xs, scale):
    return lax.scan(lambda total, x: (total + x * scale, None), scale, xs)[0]
