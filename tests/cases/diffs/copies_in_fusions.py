"""XLA copies a cheap op into each fusion that reads it."""

from tests.helpers.support import f32

STAGE = "optimized"
EACH_OP = False
ARGUMENTS = (f32(8, 8),)


def before(x):
    y = x * x
    return y + x, x - 1


def after(x):
    y = x * x
    return y + x, (y - 1).T
