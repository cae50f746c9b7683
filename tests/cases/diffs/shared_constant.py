"""One of two readers of a constant gets a constant of its own, in HLO."""

from tests.helpers.support import f32

STAGE = "hlo"
ARGUMENTS = f32(), f32()


def before(a, b):
    return a * 0.5, b * 0.5


def after(a, b):
    return a * 0.25, b * 0.5
