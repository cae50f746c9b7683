"""A loop's bound follows from the length of what it scans, in HLO."""

from jax import lax

from tests.helpers.support import f32

EACH_OP = False
STAGE = "hlo"
ARGUMENTS, NEW_ARGUMENTS = (f32(5, 4), f32(4)), (f32(9, 4), f32(4))


def before(xs, x):
    return lax.scan(lambda carry, row: (carry * row, None), x, xs)[0]


after = before
