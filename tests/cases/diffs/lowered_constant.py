"""Lowering makes a constant an op of its own, which two readers share."""

from tests.helpers.support import f32

STAGE = "stablehlo"
ARGUMENTS = f32(4), f32(4)


def before(a, b):
    return a * 0.5, b + 0.5


def after(a, b):
    return a * 0.25, b + 0.5
